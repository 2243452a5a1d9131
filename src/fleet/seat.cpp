#include "fleet/seat.hpp"

#include "base/log.hpp"

namespace roost::fleet {
namespace {

[[noreturn]] void give_up(std::string_view reason) {
  log::warn("this server ends, so that another can lead: {}", reason);
  std::_Exit(1);
}

}  // namespace

void Seat::note(std::optional<Lease> leader) {
  const bool is_new = leader && (!leader_ || leader_->epoch != leader->epoch);
  leader_ = std::move(leader);
  if (!is_new) return;
  log::info("{} leads, in term {}", leads_ ? "this server" : "the server at " + leader_->address, leader_->epoch);
  changed_.notify();
}

Task<> Seat::await_lead(std::function<Task<>()> meanwhile) {
  for (bool is_failing = false;; co_await sleep_for(250ms)) {
    try {
      auto present = co_await leases_.find(leader_lease);
      if (present && present->is_live && present->holder != holder_) {
        note(std::move(present));
        co_await meanwhile();
      } else {
        deadline_ = Clock::now() + safe_part_of(lease_time_);
        auto taken = co_await leases_.take(leader_lease, holder_, address_, lease_time_);
        leads_ = taken.has_value();
        if (leads_) co_return note(std::move(taken));
      }
      is_failing = false;
    } catch (const Error& error) {
      if (!std::exchange(is_failing, true)) log::warn("cannot tell which server leads: {}", error.what());
    }
  }
}

Task<> Seat::keep_renewing() {
  for (bool is_failing = false;; co_await sleep_for(is_failing ? 200ms : lease_time_ / 10)) {
    const auto asked_at = Clock::now();
    try {
      if (!co_await leases_.renew(leader_lease, leader_.value().epoch, lease_time_)) give_up("its lease has run out");
      deadline_ = asked_at + safe_part_of(lease_time_);
      is_failing = false;
    } catch (const Error& error) {
      if (!std::exchange(is_failing, true)) log::warn("cannot renew the lease: {}", error.what());
    }
  }
}

Task<> Seat::hold() {
  const auto mind_deadline = [this]() -> Task<> {
    while (Clock::now() < deadline_) co_await sleep_for(50ms);
    give_up("its lease could not be renewed in time");
  };
  co_await both(keep_renewing(), mind_deadline());
}

Task<> Seat::resign() {
  try {
    if (std::exchange(leads_, false)) co_await leases_.end(leader_lease, leader_.value().epoch);
  } catch (const Error& error) {
    log::warn("the lease is left to run out: {}", error.what());
  }
}

Task<> Seat::until_term_ends(Epoch epoch) {
  while (leader_ && leader_->epoch == epoch) co_await changed_.wait();
}

}  // namespace roost::fleet
