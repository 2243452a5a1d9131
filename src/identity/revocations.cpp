#include "identity/revocations.hpp"

namespace roost::identity {

void Revocations::announce(store::Transaction& sql, std::string id) {
  sql.after_commit([this, id = std::move(id)] {
    latest_.push_front(id);
    if (latest_.size() > 10'000) latest_.pop_back();
    ++count_;
    changed_.notify();
  });
}

Task<> Revocations::until_revoked(const Caller& caller) {
  const auto is_callers = [&](const std::string& id) {
    return id == caller.user.str() || (caller.token && id == caller.token->str()) ||
           (caller.tied_to && id == caller.tied_to->str());
  };
  for (auto seen = caller.revocations_seen;; co_await changed_.wait()) {
    const auto unseen = count_ - std::exchange(seen, count_);
    if (unseen > std::ssize(latest_) || std::any_of(latest_.begin(), latest_.begin() + unseen, is_callers)) co_return;
  }
}

Task<> Revocations::cut(Caller caller) {
  co_await (caller.expires_at ? race(until_revoked(caller), sleep_for(*caller.expires_at - now()))
                              : until_revoked(caller));
  fail(ErrorKind::unauthorized, "the {} was revoked, or has expired", caller.device ? "device" : "token");
}

}  // namespace roost::identity
