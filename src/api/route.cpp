// A route's description, and what its handler reads from a call.

#include "api/router.hpp"

namespace roost::api {

std::optional<std::string> Call::query(std::string_view name) const {
  const auto& query = request.target().query;
  const auto found = query.find(name);
  if (found == query.end()) return std::nullopt;
  if (!is_utf8(found->second)) fail(ErrorKind::invalid, "{} is not valid UTF-8", name);
  return found->second;
}

std::optional<std::int64_t> Call::count(std::string_view name) const {
  const auto text = query(name);
  if (!text) return std::nullopt;
  if (const auto number = parse_count(*text)) return number;
  fail(ErrorKind::invalid, "{} must be a whole number from 0 up, not '{}'", name, printable(*text, 40));
}

std::int64_t Call::limit() const {
  const auto wanted = count("limit").value_or(100);
  if (wanted < 1) fail(ErrorKind::invalid, "limit must be at least 1");
  return std::min<std::int64_t>(wanted, 1000);
}

std::optional<std::string> Call::idempotency_key() const {
  auto key = request.head().headers.find("Idempotency-Key");
  if (key && (key->empty() || *key != printable(*key, 255))) {
    fail(ErrorKind::invalid, "an Idempotency-Key is text of 1 to 255 bytes");
  }
  return key;
}

Task<Json> Call::json_body() const {
  const auto text = co_await request.read_body(mebibytes(1));
  co_return text.empty() ? JsonObject() : parse_json(text);
}

UserId Call::subject() const {
  const auto named = query("user");
  if (!named || named == caller.user.str()) return caller.user;
  caller.require_administrator();
  return UserId::parse(*named);
}

Route& Route::checks_its_own_secret() {
  needs_token = false;
  return *this;
}

Route& Route::takes_token_as_password() {
  takes_password = true;
  return *this;
}

Route& Route::query(std::string name, std::string description) {
  parameters.push_back({"query", std::move(name), std::move(description)});
  return *this;
}

Route& Route::header(std::string name, std::string description) {
  parameters.push_back({"header", std::move(name), std::move(description)});
  return *this;
}

Route& Route::takes(const char* media_type, const JsonObject& schema) {
  request_content[media_type] = JsonObject{{"schema", schema}};
  return *this;
}

Route& Route::gives(const char* media_type, const JsonObject& schema) {
  response_content[media_type] = JsonObject{{"schema", schema}};
  return *this;
}

Route& Route::for_administrators(Recording recording) {
  needs_administrator = true;
  is_recorded_by_handler = recording == Recording::by_handler;
  if (area != identity::Area::metrics) area = identity::Area::admin;
  return *this;
}

Route& Route::for_services() {
  admits_services = true;
  return *this;
}

Route& Route::needs(identity::Access wanted) {
  access = wanted;
  return *this;
}

Route& Route::takes_disk() {
  stores = true;
  return *this;
}

}  // namespace roost::api
