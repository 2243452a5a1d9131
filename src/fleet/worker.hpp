#pragma once

#include "base/turns.hpp"
#include "fleet/protocol.hpp"
#include "fleet/tenure.hpp"
#include "machine/backend/supervisor.hpp"
#include "machine/host.hpp"

namespace roost::fleet {

/// Runs machines for the leader, for as long as it has a lease. It has no secret of any user's, and writes no row but
/// that lease.
class Worker {
 public:
  struct Parts {
    machine::LocalHost& host;
    const image::ImageStore& images;
    const image::ImageStore& cache;
    store::Buckets buckets;
    machine::IsolationReport isolation;
    std::string database;
    std::string key;
    std::string name;
    std::string holder;
    std::string address;
    Duration lease_time;
    fs::path tenure_file;
    machine::Files watchdog_folder;
    Arguments watchdog;  ///< The command that runs it.
  };

  explicit Worker(Parts parts) : parts_(std::move(parts)) {}

  /// Until it is cancelled, which leaves its machines running; or until it has left.
  Task<> run(Fd listener);

  /// Asks the leader to move its machines away. When they are gone, it gives up its lease.
  void leave() { is_leaving_ = true; }

 private:
  const machine::Crew& crew() const { return *parts_.host.crew(); }

  Task<> keep_lease();
  Task<> renew_or_take();
  Task<> start_watchdog();
  Task<> until_left();
  std::optional<std::string> refusal_of(const Request& request);
  Task<> until_refused(const Request& request);
  Task<> serve(std::unique_ptr<ByteStream> server);
  Task<> dispatch(const std::string& type, const Request& request, ByteStream& server);
  Task<> reply(const Request& request, Json value, ByteSink& server) const;
  Task<std::shared_ptr<void>> take_turn(const Request& request);

  template <class Order>
  Task<> carry_out(const Request& request, ByteStream& server);
  Task<> relay_channel(const Request& request, ByteStream& server);
  Task<> send_part(const Request& request, ByteStream& server);
  Task<> take_part(const Request& request, ByteStream& server);
  Report report(const AskReport& asked);
  Task<Folders> survey(Survey asked) const;
  std::vector<image::Digest> claim(const ClaimBlobs& asked) const;
  Task<> get_blob(GetBlob asked);
  void collect(const CollectBlobs& asked) const;

  Parts parts_;
  Tables tables_{parts_.database};
  Leases leases_{tables_};
  Tenure tenure_ = Tenure::read(parts_.tenure_file);
  Epoch leader_ = 0;
  std::string run_ = random_name(12);
  machine::Supervisor supervisor_;
  bool is_leaving_ = false;
  bool is_emptied_ = false;
  Clock::time_point asked_at_;
  Turns turns_;
  int launches_ = 0;
  std::map<std::string, std::shared_ptr<Condition>> channels_;  ///< Each is notified to end its relay.
  Mutex fetching_;
};

}  // namespace roost::fleet
