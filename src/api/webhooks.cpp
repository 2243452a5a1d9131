#include "api/agent_routes.hpp"
#include "api/paging.hpp"

namespace roost::api {
namespace {

struct NewWebhook : session::Webhook {
  std::string path;
  std::string secret;  ///< Shown this once.
};
BOOST_DESCRIBE_STRUCT(NewWebhook, (session::Webhook), (path, secret))

}  // namespace

void add_webhook_routes(Router& router, session::Webhooks& webhooks) {
  using session::Webhook;

  router.add("POST", "/webhooks", "Make a way for another service to send messages to one session")
      .takes<session::WebhookRequest>()
      .reply(
          [&](Call& call) -> Task<NewWebhook> {
            refuse_devices(call, "make webhooks");
            const auto made = co_await webhooks.add(call.caller.user, co_await call.body<session::WebhookRequest>());
            co_return NewWebhook{made, "/api/v1/webhooks/" + made.id.str(), webhooks.secret_of(made.id.str())};
          },
          201);

  paged(router.add("GET", "/webhooks", "List webhooks, newest first"))
      .reply([&](Call& call) -> Task<store::Page<Webhook>> {
        co_return make_page(call, co_await webhooks.list(call.caller.user));
      });

  router.add("DELETE", "/webhooks/{id}", "Remove a webhook").reply([&](Call& call) -> Task<Nothing> {
    co_await webhooks.remove(call.caller.user, call.id<WebhookId>());
    co_return Nothing{};
  });

  router
      .add("POST", "/webhooks/{id}", "Deliver to a webhook, with its own secret as the bearer token or in a signature")
      .checks_its_own_secret()
      .header("X-Hub-Signature-256", "sha256= and the body's HMAC under the secret, in hex.")
      .header("Idempotency-Key", "A repeat with the same key, or the same X-GitHub-Delivery, has no effect.")
      .takes("*/*")
      .reply(
          [&](Call& call) -> Task<session::Receipt> {
            const auto& headers = call.request.head().headers;
            session::Delivery delivery{co_await call.request.read_body(mebibytes(1)),
                                       bearer_token(call.request.head()).value_or(""),
                                       headers.find("X-Hub-Signature-256").value_or(""), call.idempotency_key()};
            if (const auto id = headers.find("X-GitHub-Delivery"); id && !delivery.key)
              delivery.key = printable(*id, 255);
            co_return co_await webhooks.deliver(call.path.at("id"), std::move(delivery));
          },
          201);
}

}  // namespace roost::api
