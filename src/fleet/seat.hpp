#pragma once

#include "fleet/leases.hpp"

namespace roost::fleet {

/// One server's part in deciding which leads.
class Seat {
 public:
  Seat(Tables& tables, std::string holder, std::string address, Duration lease_time)
      : leases_(tables), holder_(std::move(holder)), address_(std::move(address)), lease_time_(lease_time) {}

  /// `meanwhile` runs each time that another is found to lead.
  Task<> await_lead(std::function<Task<>()> meanwhile);

  /// Renews the lease, until it is cancelled. If it cannot, the process ends at once, as in a crash: by the time that
  /// another leads, nothing here may act any more.
  Task<> hold();

  /// Lets another lead at once.
  Task<> resign();

  bool leads() const { return leads_; }
  Duration lease_time() const { return lease_time_; }

  /// As it was last seen.
  const std::optional<Lease>& leader() const { return leader_; }
  Task<> until_term_ends(Epoch epoch);

 private:
  Task<> keep_renewing();
  void note(std::optional<Lease> leader);

  Leases leases_;
  std::string holder_;
  std::string address_;
  Duration lease_time_;
  std::optional<Lease> leader_;
  bool leads_ = false;
  Clock::time_point deadline_;
  Condition changed_;
};

}  // namespace roost::fleet
