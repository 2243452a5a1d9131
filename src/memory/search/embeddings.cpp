#include "memory/search/embeddings.hpp"

#include <cmath>

#include "base/peek.hpp"
#include "gateway/credentials.hpp"
#include "memory/search/vectors.hpp"

namespace roost::memory {
namespace {

using store::Transaction;

const std::string secret_name = "embeddings:key";
constexpr Bytes largest_reply = mebibytes(16);
constexpr std::size_t most_dimensions = 16'384;

/// People copy a base URL with or without its version, and with the route at its end.
std::string normalized_url(std::string_view given, bool allow_http) {
  gateway::require_safe_url(given, "url", allow_http);
  auto url = http::parse_url(given).value();
  if (!url.query.empty()) fail(ErrorKind::invalid, "url may have no query");
  for (const std::string_view end : {"/", "/embeddings"}) {
    if (url.prefix.ends_with(end)) url.prefix.resize(url.prefix.size() - end.size());
  }
  if (url.prefix.empty()) url.prefix = "/v1";
  return url.str();
}

std::vector<std::string> hosts_of(const Endpoint& endpoint) {
  return {to_string(gateway::destination_of(endpoint.url))};
}

std::vector<std::string> vectors_in(Peek reply, std::size_t count) {
  std::vector<std::string> vectors(count);
  std::int64_t next = 0;
  for (const auto item : reply["data"].items()) {
    const auto place = static_cast<std::size_t>(item["index"].integer().value_or(next++));
    std::vector<double> numbers;
    for (const auto number : item["embedding"].items()) {
      const auto value = number.json().is_number() ? number.json().to_number<double>() : 0;
      numbers.push_back(std::isfinite(value) ? value : 0);
    }
    if (place < count && !numbers.empty() && numbers.size() <= most_dimensions) vectors[place] = pack_vector(numbers);
  }
  if (std::ranges::any_of(vectors, [&](const auto& one) { return one.empty() || one.size() != vectors[0].size(); }))
    fail(ErrorKind::unavailable, "the embeddings endpoint did not give a vector for each text");
  return vectors;
}

}  // namespace

store::Schema Embeddings::schema() {
  return {"search", {R"(
    CREATE TABLE embedding_endpoints (
      owner_id TEXT NOT NULL PRIMARY KEY REFERENCES users (id),
      endpoint TEXT NOT NULL);
  )"}};
}

Task<std::optional<Endpoint>> Embeddings::load(UserId owner) const {
  co_return co_await database_.read([&](Transaction& sql) {
    const auto row = sql.query_one("SELECT endpoint FROM embedding_endpoints WHERE owner_id = ?", owner);
    return row ? std::optional(row->get<Endpoint>(0)) : std::nullopt;
  });
}

Task<Endpoint> Embeddings::set(identity::Caller caller, EndpointRequest request) {
  const bool is_administrator = caller.role == identity::Role::administrator;
  const Endpoint endpoint{normalized_url(request.url, is_administrator), request.model, !request.key.empty(),
                          is_administrator};
  if (endpoint.model.empty() || printable(endpoint.model, 200) != endpoint.model)
    fail(ErrorKind::invalid, "model must be the provider's id for it, of up to 200 characters");
  if (endpoint.has_key) gateway::require_header_value(request.key, "the endpoint's API key");
  const auto& owner = caller.user;
  const bool had_key = secrets_.find(owner, secret_name) != nullptr;
  co_await database_.write([&](Transaction& sql) {
    sql.execute(
        "INSERT INTO embedding_endpoints (owner_id, endpoint) VALUES (?, ?)"
        " ON CONFLICT (owner_id) DO UPDATE SET endpoint = excluded.endpoint",
        owner, endpoint);
    identity::SecretInfo key{{.hosts = hosts_of(endpoint), .allow_http = endpoint.url.starts_with("http:")}};
    key.name = secret_name;
    key.kind = identity::SecretKind::model;
    if (endpoint.has_key) secrets_.put(sql, owner, {key, {request.key}});
    if (!endpoint.has_key && had_key) secrets_.remove(sql, owner, secret_name);
    identity::AuditLog::append(sql, owner,
                               {.type = "secret", .decision = "set", .secrets = {secret_name}, .detail = endpoint.url});
  });
  co_return endpoint;
}

Task<> Embeddings::remove(UserId owner) {
  const bool has_key = secrets_.find(owner, secret_name) != nullptr;
  co_await database_.write([&](Transaction& sql) {
    if (sql.execute("DELETE FROM embedding_endpoints WHERE owner_id = ?", owner) == 0) return;
    if (has_key) secrets_.remove(sql, owner, secret_name);
    identity::AuditLog::append(sql, owner, {.type = "secret", .decision = "removed", .secrets = {secret_name}});
  });
}

Task<std::vector<std::string>> Embeddings::embed(UserId owner, Endpoint endpoint,
                                                 std::vector<std::string> texts) const {
  http::ClientRequest request{.method = "POST",
                              .body = json_text(JsonObject{{"model", endpoint.model}, {"input", to_json(texts)}})};
  request.headers.add("Content-Type", "application/json");
  if (endpoint.has_key) {
    // The cipher covers the binding and not the endpoint's row, so the two must agree.
    const auto key = secrets_.find(owner, secret_name);
    if (!key || key->info.problem || key->info.hosts != hosts_of(endpoint))
      fail(ErrorKind::unavailable, "the key of the embeddings endpoint cannot be used; set it again");
    request.headers.add("Authorization", "Bearer " + key->contents.value);
  }
  const gateway::Errand errand{
      owner, endpoint.url + "/embeddings", endpoint.reaches_private, endpoint.has_key ? secret_name : "", {}, true};
  co_await ledger_.admit({owner});
  const auto call = co_await outbound_.open(errand, std::move(request));
  const auto body = co_await read_all(*call, largest_reply);
  // Its words may quote a note, and a status outlasts a `forget`.
  if (const int status = call->head().status; status != 200) {
    fail(status == 400 || status == 413 || status == 422 ? ErrorKind::invalid : ErrorKind::unavailable,
         "the embeddings endpoint answered {}; are its URL, model and key right?", status);
  }
  const auto reply = co_await offload([&] { return try_parse_json(body).value_or(Json()); });
  usage::Ledger::Tally(ledger_, {owner}, endpoint.model)
      .meter.feed(json_text(JsonObject{{"usage", Peek(reply)["usage"].json()}}));
  co_return vectors_in(Peek(reply), texts.size());
}

}  // namespace roost::memory
