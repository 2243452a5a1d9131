#pragma once

#include "fleet/nomad.hpp"
#include "fleet/remote_host.hpp"
#include "machine/machines.hpp"

namespace roost::fleet {

struct WorkerInfo {
  std::string name;
  std::string address;
  machine::Standing state = machine::Standing::lost;
  std::string backend;
  machine::Isolation isolation = machine::Isolation::emulation;
  std::int64_t machines = 0;  ///< Whose disks it has.
  std::int64_t awake = 0;
  Bytes ram_limit;
  Bytes ram_in_use;
  Bytes disk_free;
};
BOOST_DESCRIBE_STRUCT(WorkerInfo, (),
                      (name, address, state, backend, isolation, machines, awake, ram_limit, ram_in_use, disk_free))

/// The leader's workers. Their leases say which may be running machines, and Nomad's registry which get new ones.
class Workers final : public machine::Fleet {
 public:
  struct Parts {
    std::string database;
    NomadSettings nomad;
    RemoteHost::Terms terms;
    Duration drain_time;
  };

  explicit Workers(Parts parts) : parts_(std::move(parts)) {}

  /// Before the machines are opened.
  Task<> open() { return read_leases(); }

  /// Until it is cancelled. It must outlast all work on machines, which waits for what it learns.
  Task<> keep_track();

  /// Watches, tidies and drains each worker, until it is cancelled.
  Task<> run(machine::Machines& machines);

  RemoteHost& named(const std::string& name) override;
  std::vector<machine::Host*> workers() override;

  std::vector<WorkerInfo> list(const machine::Machines& machines) const;

  /// Throws `not_found`.
  Task<> set_draining(std::string name, bool is_draining);

  /// That of some worker which is ready.
  std::optional<machine::IsolationReport> isolation() const;

 private:
  Task<> read_leases();
  Task<> keep_finding();
  Task<> look_after(RemoteHost& worker, machine::Machines& machines);
  static Task<> tidy(RemoteHost& worker, machine::Machines& machines);
  Task<> drain(RemoteHost& worker, machine::Machines& machines, bool& is_emptied) const;

  Parts parts_;
  Tables tables_{parts_.database};
  Leases leases_{tables_};
  std::map<std::string, std::unique_ptr<RemoteHost>> workers_;
  std::set<std::string> listed_;
};

}  // namespace roost::fleet
