#include "project/github/client.hpp"

#include "base/digest.hpp"
#include "base/peek.hpp"

namespace roost::project::github {
namespace {

constexpr std::size_t page_size = 100;
constexpr int most_pages = 30;
constexpr std::size_t most_kept = 16 << 20;
constexpr Bytes largest_reply = mebibytes(16);

std::string key_of(const Access& access, const std::string& path) {
  return fmt::format("{} {}{}", access.owner, access.api, path);
}

Json parsed(std::string_view body) {
  return try_parse_json(body).value_or(nullptr);
}

std::string complaint_in(std::string_view body) {
  const auto json = parsed(body);
  auto text = Peek(json)["message"].text();
  for (const auto error : Peek(json)["errors"].items())
    text += "; " + (error["message"] ? error["message"].text() : error["field"].text() + " is " + error["code"].text());
  return printable(text, 500);
}

[[noreturn]] void refuse(int status, std::string_view body) {
  const std::map<int, ErrorKind> kinds{{401, ErrorKind::forbidden},
                                       {403, ErrorKind::forbidden},
                                       {404, ErrorKind::not_found},
                                       {422, ErrorKind::conflict}};
  fail(kinds.contains(status) ? kinds.at(status) : ErrorKind::unavailable, "GitHub answered {}: {}{}", status,
       complaint_in(body), status == 401 ? "; make a new token, and give it to `roost github connect`" : "");
}

/// The token goes to no other place, wherever a reply points.
std::string path_in_api(const Access& access, const std::string& reference) {
  const auto url = http::resolve_url(access.api + "/", reference);
  if (url.starts_with(access.api + "/")) return url.substr(access.api.size());
  fail(ErrorKind::unavailable, "GitHub's answer leads away from {}; connect to the host by its own name", access.api);
}

std::optional<std::string> next_link(const http::Headers& headers) {
  const auto links = headers.find("Link").value_or("");
  const auto relation = links.find("rel=\"next\"");
  if (relation == std::string::npos) return std::nullopt;
  const auto start = links.rfind('<', relation);
  const auto end = links.rfind('>', relation);
  if (end == std::string::npos || start >= end) return std::nullopt;
  return links.substr(start + 1, end - start - 1);
}

bool is_redirection(int status) {
  return status == 301 || status == 302 || status == 307;
}

/// A header's count of seconds, of which no more than `most` are believed.
std::optional<Duration> seconds_in(const http::Headers& headers, std::string_view name, Duration most) {
  const auto count = parse_count(headers.find(name).value_or(""));
  if (!count) return std::nullopt;
  return std::chrono::seconds(std::min<std::int64_t>(*count, most / 1s));
}

}  // namespace

std::string api_of(const http::Url& site) {
  const auto host = to_lower(site.authority);
  if (host == "github.com" || host.ends_with(".ghe.com")) return "https://api." + host;
  return (site.tls ? "https://" : "http://") + host + "/api/v3";
}

Task<Json> Client::get(Access access, std::string path) {
  co_return parsed((co_await call(access, std::move(path), {.method = "GET"})).body);
}

Task<Json> Client::post(Access access, std::string path, Json body) {
  http::ClientRequest request{.method = "POST", .body = json_text(body)};
  request.headers.add("Content-Type", "application/json");
  co_return parsed((co_await call(access, std::move(path), std::move(request))).body);
}

Task<Client::Page> Client::page(Access access, std::string path, http::Query query, std::string field) {
  query["per_page"] = std::to_string(page_size);
  co_return co_await page_at(access, http::with_query(std::move(path), query), field);
}

Task<boost::json::array> Client::list(Access access, std::string path, std::string field) {
  auto whole = co_await page(access, std::move(path), {}, field);
  for (int count = 1; whole.next && count < most_pages; ++count) {
    auto further = co_await page_at(access, *whole.next, field);
    std::ranges::move(further.items, std::back_inserter(whole.items));
    whole.next = further.next;
  }
  co_return std::move(whole.items);
}

Task<Client::Page> Client::page_at(const Access& access, const std::string& path, const std::string& field) {
  const auto reply = co_await call(access, path, {.method = "GET"});
  const auto json = parsed(reply.body);
  const auto& items = field.empty() ? json : Peek(json)[field].json();
  if (!items.is_array()) fail(ErrorKind::unavailable, "GitHub's answer is not the list that was asked for");
  Page page{items.get_array()};
  if (const auto link = next_link(reply.headers)) page.next = path_in_api(access, *link);
  // A full page keeps its ETag when another comes to follow it.
  if (!page.next && page.items.size() >= page_size) keep(key_of(access, path), {});
  co_return page;
}

Task<std::string> Client::download(Access access, std::string path) {
  auto reply = co_await call_once(access, path, {.method = "GET"});
  if (is_redirection(reply.status)) {
    const auto url = http::resolve_url(access.api + path, reply.headers.find("Location").value_or(""));
    gateway::require_safe_url(url, "GitHub's link", false);
    const bool reaches_private =
        access.reaches_private && gateway::destination_of(url) == gateway::destination_of(access.api);
    reply =
        co_await send({.owner = access.owner, .url = url, .reaches_private = reaches_private, .has_secret_path = true},
                      {.method = "GET"});
  }
  if (reply.status != 200) refuse(reply.status, reply.body);
  co_return replace_all(std::move(reply.body), access.secret->contents.value, "[secret]");
}

/// A repository that was renamed redirects.
Task<Client::Reply> Client::call(const Access& access, std::string path, http::ClientRequest request) {
  auto reply = co_await call_once(access, path, request);
  for (int count = 0; count < 3 && is_redirection(reply.status); ++count) {
    path = path_in_api(access, reply.headers.find("Location").value_or(""));
    reply = co_await call_once(access, path, request);
  }
  if (reply.status / 100 != 2) refuse(reply.status, reply.body);
  co_return reply;
}

Task<Client::Reply> Client::call_once(const Access& access, const std::string& path, http::ClientRequest request) {
  const auto secret = co_await gateway_.credentials().fresh(access.owner, access.secret);
  const auto& token = secret->contents.value;
  const auto token_hash = sha256(token);
  require_no_pause(token_hash);

  const bool is_get = request.method == "GET";
  const auto key = key_of(access, path);
  // A copy, since other calls may drop it while this one waits.
  const auto earlier = is_get && kept_.contains(key) ? kept_.at(key) : Reply();
  const auto tag = earlier.headers.find("ETag");
  if (tag) request.headers.add("If-None-Match", *tag);
  request.headers.add("Authorization", "Bearer " + token);
  request.headers.add("Accept", "application/vnd.github+json");
  auto reply = co_await send({.owner = access.owner,
                              .url = access.api + path,
                              .reaches_private = access.reaches_private,
                              .secret = secret->info.name,
                              .is_repeatable = is_get},
                             std::move(request));
  reply.body = replace_all(std::move(reply.body), token, "[secret]");
  heed_limits(token_hash, reply);
  if (reply.status == 304 && tag) co_return earlier;
  if (is_get) keep(key, reply);
  co_return reply;
}

Task<Client::Reply> Client::send(gateway::Errand errand, http::ClientRequest request) const {
  const auto exchange = [&]() -> Task<Reply> {
    std::unique_ptr<gateway::Outbound::Call> call;
    try {
      call = co_await gateway_.outbound().open(errand, request);
    } catch (const Error& error) {
      // The connection of an earlier call may just have been closed.
      if (!std::exchange(errand.is_repeatable, false) || error.kind() != ErrorKind::unavailable) throw;
    }
    if (!call) call = co_await gateway_.outbound().open(errand, request);
    co_return Reply{call->head().status, call->head().headers, co_await read_all(*call, largest_reply)};
  };
  try {
    co_return co_await within(30s, "its answer", exchange());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::forbidden || error.kind() == ErrorKind::unavailable) throw;
    fail(ErrorKind::unavailable, "cannot call {}: {}", gateway::destination_of(errand.url).host, error.what());
  }
}

/// As GitHub's "Best practices for using the REST API" asks. Throws if the reply is a refusal for a rate limit.
void Client::heed_limits(const std::string& token_hash, const Reply& reply) {
  const auto time = now();
  auto wait = seconds_in(reply.headers, "Retry-After", 1h);
  if (reply.headers.find("X-RateLimit-Remaining") == "0") {
    const auto reset = seconds_in(reply.headers, "X-RateLimit-Reset", time.time_since_epoch() + 1h);
    // At least a second, since our clock may be ahead of GitHub's.
    if (reset) wait = std::max<Duration>({wait.value_or(0s), Time(*reset) - time, 1s});
  }
  const bool is_refusal =
      reply.status == 429 ||
      (reply.status == 403 && (wait || to_lower(complaint_in(reply.body)).find("rate limit") != std::string::npos));
  if (!is_refusal && !wait) {
    if (pauses_.contains(token_hash) && pauses_.at(token_hash).until <= time) pauses_.erase(token_hash);
    return;
  }
  auto& pause = pauses_[token_hash];
  pause.until = time + std::max<Duration>(wait.value_or(1min * (1 << std::min(pause.refusals, 6))), 1s);
  if (!is_refusal) return;
  ++pause.refusals;
  require_no_pause(token_hash);
}

void Client::require_no_pause(const std::string& token_hash) const {
  const auto pause = pauses_.find(token_hash);
  if (pause == pauses_.end() || pause->second.until <= now()) return;
  fail(ErrorKind::busy, "the token has reached GitHub's rate limit; try again in {}",
       to_string(Duration(std::chrono::ceil<std::chrono::seconds>(pause->second.until - now()))));
}

/// What cannot be asked for again by its ETag only replaces what was kept.
void Client::keep(const std::string& key, const Reply& reply) {
  constexpr std::size_t overhead = 2048;
  if (const auto old = kept_.extract(key)) kept_size_ -= old.mapped().body.size() + overhead;
  if (reply.status != 200 || !reply.headers.find("ETag")) return;
  if (kept_size_ + reply.body.size() > most_kept) {
    kept_.clear();
    kept_size_ = 0;
  }
  kept_size_ += reply.body.size() + overhead;
  kept_.emplace(key, reply);
}

}  // namespace roost::project::github
