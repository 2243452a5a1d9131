#include "session/webhooks.hpp"

#include "base/digest.hpp"
#include "base/peek.hpp"

namespace roost::session {
namespace {

using store::Transaction;

constexpr std::int64_t most_queued = 100;

/// By their hashes, so that the time it takes tells nothing of either.
bool is_same(std::string_view given, std::string_view expected) {
  return sha256(given) == sha256(expected);
}

}  // namespace

Task<Webhook> Webhooks::add(UserId owner, WebhookRequest request) {
  if (!request.session) fail(ErrorKind::invalid, "name the session that gets the messages");
  co_await sessions_.get(owner, *request.session);
  if (request.text) co_await sessions_.check(owner, *request.session, *request.text);
  const Webhook webhook{request, WebhookId::generate(), now()};
  co_await database_.write([&](Transaction& sql) {
    sql.execute("INSERT INTO webhooks (id, owner_id, session_id, webhook) VALUES (?, ?, ?, ?)", webhook.id, owner,
                webhook.session, webhook);
  });
  co_return webhook;
}

Task<> Webhooks::remove(UserId owner, WebhookId id) {
  const auto count = co_await database_.write(
      [&](Transaction& sql) { return sql.execute("DELETE FROM webhooks WHERE owner_id = ? AND id = ?", owner, id); });
  if (count == 0) fail(ErrorKind::not_found, "there is no webhook {}; `roost webhook ls` lists them", id);
}

Task<std::vector<Webhook>> Webhooks::list(UserId owner) const {
  std::vector<Webhook> webhooks;
  for (const auto& row : co_await database_.read(
           [&](Transaction& sql) { return sql.query("SELECT webhook FROM webhooks WHERE owner_id = ?", owner); })) {
    webhooks.push_back(row.get<Webhook>(0));
  }
  co_return webhooks;
}

std::string Webhooks::secret_of(std::string_view id) const {
  return "roost_hook_" + to_hex(secrets_.derive(fmt::format("webhook {}", id)));
}

Task<Receipt> Webhooks::deliver(std::string id, Delivery delivery) {
  const auto secret = secret_of(id);
  std::optional<store::Row> row;
  if (is_same(delivery.bearer, secret) ||
      is_same(delivery.signature, "sha256=" + to_hex(hmac_sha256(secret, delivery.body)))) {
    row = co_await database_.read([&](Transaction& sql) {
      return sql.query_one(
          "SELECT owner_id, webhook, (SELECT COUNT(*) FROM turns WHERE session_id = webhooks.session_id AND status IS "
          "NULL)"
          " FROM webhooks WHERE id = ?",
          id);
    });
  }
  if (!row)
    fail(ErrorKind::unauthorized,
         "there is no such webhook, or its secret was not given as a bearer token or in X-Hub-Signature-256");
  if (row->get<std::int64_t>(2) >= most_queued)
    fail(ErrorKind::busy, "{} messages already wait in its session", most_queued);

  const auto owner = row->get<UserId>(0);
  const auto webhook = row->get<Webhook>(1);
  const auto source = "webhook " + id;
  const auto key = source + " " + delivery.key.value_or(random_name(26));
  const auto json = try_parse_json(delivery.body).value_or(nullptr);
  NewMessage message{webhook.text.value_or(Peek(json)["text"].text()), {}, source};
  if (message.text.empty()) {
    // A service's payload holds what strangers wrote, and a shell would run it.
    if ((co_await sessions_.get(owner, *webhook.session)).agent == "shell") {
      fail(ErrorKind::invalid,
           "a shell session takes {{\"text\": COMMAND}}; a webhook made with --text gets any body, as a file");
    }
    message.text = to_utf8(delivery.body);
  }
  if (webhook.text && !delivery.body.empty()) {
    // Named by the delivery, so that a repeat of it is the same message.
    const auto file = FileId::parse("f_" + sha256(key + sha256(delivery.body)).substr(0, 12));
    co_await sessions_.attachments().add(*webhook.session, file, json.is_null() ? "webhook.txt" : "webhook.json",
                                         delivery.body);
    message.files = {file};
  }
  co_return co_await sessions_.post(owner, *webhook.session, message, key);
}

}  // namespace roost::session
