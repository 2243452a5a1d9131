#pragma once

#include "session/sessions.hpp"

namespace roost::session {

struct WebhookRequest {
  std::optional<SessionId> session;
  std::optional<std::string> text;  ///< If set, it is the message, and what is delivered is attached to it.
};
BOOST_DESCRIBE_STRUCT(WebhookRequest, (), (session, text))

struct Webhook : WebhookRequest {
  WebhookId id;
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(Webhook, (WebhookRequest), (id, created_at))

/// What a sender gave. It proves itself with the secret, or with the body's HMAC under it, as GitHub does.
struct Delivery {
  std::string body;
  std::string bearer;
  std::string signature;
  IdempotencyKey key;
};

/// Ways for another service to send a message to one session, with no right to anything else.
class Webhooks {
 public:
  Webhooks(store::Database& database, Sessions& sessions, const identity::Secrets& secrets)
      : database_(database), sessions_(sessions), secrets_(secrets) {}

  Task<Webhook> add(UserId owner, WebhookRequest request);
  Task<> remove(UserId owner, WebhookId id);
  Task<std::vector<Webhook>> list(UserId owner) const;

  /// It comes from the installation's key, and so is stored nowhere.
  std::string secret_of(std::string_view id) const;

  /// Throws `unauthorized` alike for a wrong proof and for a webhook that does not exist.
  Task<Receipt> deliver(std::string id, Delivery delivery);

 private:
  store::Database& database_;
  Sessions& sessions_;
  const identity::Secrets& secrets_;
};

}  // namespace roost::session
