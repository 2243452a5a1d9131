#pragma once

#include "notify/notifier.hpp"

namespace roost::notify {

struct CallbackRequest {
  std::string url;
  std::vector<std::string> types;  ///< Without any, all.
};
BOOST_DESCRIBE_STRUCT(CallbackRequest, (), (url, types))

struct CallbackInfo {
  CallbackId id;
  std::string host;  ///< The rest of its address may be a secret.
  std::vector<std::string> types;
  std::int64_t waiting = 0;
  std::int64_t dropped = 0;            ///< Deliveries that were given up.
  std::optional<std::string> problem;  ///< Why the last try failed.
  bool is_disabled = false;            ///< It answered 410.
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(CallbackInfo, (), (id, host, types, waiting, dropped, problem, is_disabled, created_at))

/// Webhooks that go out, to a user's backend, as the Standard Webhooks specification has them. Each carries what
/// happens to that user and to their end users. A delivery is a row, written with its event, and is tried for three
/// days. One user's arrive in order.
class Callbacks {
 public:
  static store::Schema schema();

  Callbacks(store::Database& database, const identity::Secrets& secrets, Courier courier);

  Task<CallbackInfo> add(identity::Caller caller, CallbackRequest request);
  Task<std::vector<CallbackInfo>> list(UserId owner) const;
  Task<> remove(UserId owner, CallbackId id);
  std::string secret_of(const CallbackId& id) const;

  /// To the callbacks of `user` and of their service. With `recipient`, to that user's instead of the service's.
  void announce(store::Transaction& sql, const UserId& user, const std::string& type, JsonObject data,
                const std::optional<UserId>& recipient = {});

  /// Until it is cancelled.
  Task<> run();

 private:
  /// The callback, and the user whom its deliveries are about.
  using Queue = std::pair<CallbackId, UserId>;

  Task<Time> dispatch(Scope& deliveries);
  Task<> deliver(Queue queue, std::string id);
  Task<> attempt(CallbackId callback, std::string id);

  store::Database& database_;
  const identity::Secrets& secrets_;
  std::string sealing_key_;
  Courier courier_;
  std::set<Queue> busy_;
  Rounds rounds_;
};

}  // namespace roost::notify
