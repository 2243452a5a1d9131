#pragma once

#include "fleet/library.hpp"

namespace roost::fleet {

/// A worker, as the leader sees it.
class RemoteHost final : public machine::Host {
 public:
  /// What all workers have in common.
  struct Terms {
    const machine::Policy& policy;
    Library& library;
    std::string key;
    Epoch leader = 0;

    /// How long its term must be seen to have ended. After an outage of PostgreSQL all have, and come back.
    Duration grace;
  };

  RemoteHost(std::string name, const Terms& terms) : Host(std::move(name), terms.policy), terms_(terms) {}

  /// Ends its connections, if its term has.
  void note_lease(std::optional<Lease> lease);
  void note_listed(bool is_listed) { is_listed_ = is_listed; }

  /// One try. True if its folders were read anew, as after its restart, or if `surveys`.
  Task<bool> check_on(bool is_emptied, bool surveys);
  Task<> collect_blobs(std::vector<std::string> needed);

  /// It goes on renewing its lease, but has not answered for the length of one.
  bool is_out_of_reach() const;

  const std::optional<Lease>& lease() const { return lease_; }
  const Report& report() const { return report_; }
  const Folders& folders() const { return folders_; }

  machine::Standing standing() const override;
  Bytes ram_limit() const override { return report_.ram_limit; }
  Bytes ram_available() const override { return report_.ram_available; }
  Bytes disk_free() const override { return report_.disk_free; }
  std::optional<Bytes> size_of(const std::string& folder, machine::Part part) const override;

  Task<std::unique_ptr<ByteStream>> connect(machine::Record machine) override;
  Task<> provide(std::vector<image::Digest> blobs) override;
  Task<bool> fetch(std::string folder, machine::Part part, fs::path file, Original original) override;
  Task<> deliver(std::string folder, machine::Part part, fs::path file) override;

 private:
  class Socket;
  using Stream = std::unique_ptr<ByteStream>;

  /// What follows once the worker has taken a request.
  using Exchange = std::function<Task<>(Stream&)>;

  template <class Message>
  static Envelope envelope_of(const Message& message, std::string subject = "") {
    return {std::string(Message::type), std::move(subject), to_json(message), true};
  }

  Task<Json> send(Envelope envelope) override;
  Task<Json> send_once(Envelope envelope);
  Task<Stream> open(const Envelope& envelope, bool& may_have_acted);
  Task<> persist(Envelope envelope, Exchange exchange);
  Task<Json> read_result(ByteSource& worker, std::string subject);
  Task<> survey();

  const Terms& terms_;
  std::optional<Lease> lease_;

  /// Of its last term. It gets no order from then until it answers in a new one, so meanwhile it runs no machine.
  std::optional<Clock::time_point> ended_at_;
  std::optional<Clock::time_point> heard_at_;  ///< Or when it was first asked.
  bool is_listed_ = false;
  bool answers_ = false;
  Report report_;
  Folders folders_;
  std::shared_ptr<std::set<int>> sockets_ = std::make_shared<std::set<int>>();
};

}  // namespace roost::fleet
