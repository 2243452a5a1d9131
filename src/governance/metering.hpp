#pragma once

#include "governance/services.hpp"
#include "usage/costs.hpp"

namespace roost::governance {

/// Turns the time that machines and stores last, and the traffic in the audit log, into use. Time in which no server
/// runs is not metered.
class Metering {
 public:
  explicit Metering(const Services& services) : services_(services) {}

  /// After the machines are opened.
  Task<> open();

  /// Until it is cancelled.
  Task<> run();

  /// For the hook on_state, and for the audit log's observer.
  void note_state(store::Transaction& sql, const machine::Record& machine);
  void note_traffic(const UserId& owner, const identity::AuditEntry& entry);

  /// Writes all up to now: that user's, or everyone's.
  Task<> flush(std::optional<UserId> user = {});

  /// With the titles of the asker's own sessions.
  Task<usage::CostReport> report(UserId asker, usage::CostQuery query);

  /// The machines that are running.
  const std::set<MachineId>& running() const { return running_; }

  /// As it was last measured: that of running machines each second, and the rest by measure_stores().
  Bytes disk_of(const UserId& user) const;

  /// Checkpoints, sessions' output and files, volumes and memory; unless that was done within `age`.
  Task<> measure_stores(UserId user, Duration age);

 private:
  struct Track {
    usage::Payer payer;
    usage::Footprint footprint;
    Clock::time_point since = Clock::now();
  };

  struct Account {
    Track stores;
    Bytes machines;
    std::optional<Clock::time_point> measured_at;
  };

  void settle(Track& track);
  void update(const machine::Record& machine, std::optional<SessionId> session);
  void remeasure(Track& track);
  Task<> tick(std::int64_t count);

  const Services& services_;
  std::map<MachineId, Track> tracks_;
  std::set<MachineId> running_;
  std::map<UserId, Account> accounts_;
};

}  // namespace roost::governance
