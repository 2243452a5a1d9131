#include "cli/client.hpp"

#include "cli/output.hpp"
#include "server/home.hpp"

namespace roost::cli {
namespace {

struct Endpoint {
  std::string url;
  std::string token;
};

Endpoint find_server() {
  const auto token = server::environment("ROOST_TOKEN");
  if (const auto url = server::environment("ROOST_URL")) {
    // Never the local token: it would go to whoever that is.
    if (!token) fail(ErrorKind::invalid, "ROOST_URL needs ROOST_TOKEN; `roost token create` on the server makes one");
    return {*url, *token};
  }
  const auto home = server::Home::from_environment();
  const auto running = home.running_server();
  if (!running) {
    fail(ErrorKind::disconnected, "no server is running in {}; `{} up --detach` starts one", home.root().string(),
         own_name());
  }
  return {running->url, token ? *token : read_file(home.token_file())};
}

Task<Error> read_problem(http::ClientResponse& response) {
  const auto body = co_await read_all(response, mebibytes(1));
  const int status = response.head().status;
  if (response.head().headers.find("Content-Type") == "application/problem+json") {
    const auto problem = parse_json(body);
    const auto detail = printable(from_json<std::string>(problem.at("detail")));
    // A newer server may know more kinds; and its lost connections are not ours.
    auto kind = ErrorKind::internal;
    boost::describe::enum_from_string(problem.at("kind").as_string().c_str(), kind);
    co_return Error(kind == ErrorKind::disconnected ? ErrorKind::unavailable : kind, detail);
  }
  // It is not Roost that speaks, but a proxy, which may have lost it.
  co_return Error(status >= 502 && status <= 504 ? ErrorKind::disconnected : ErrorKind::protocol,
                  fmt::format("the server answered {} {}; is ROOST_URL right?", status, http::reason_phrase(status)));
}

http::ClientRequest json_request(std::string method, std::string path, const Json& body) {
  http::ClientRequest made{std::move(method), std::move(path)};
  made.headers.add("Accept", "application/json");
  if (!body.is_null()) {
    made.headers.add("Content-Type", "application/json");
    made.body = json_text(body);
  }
  return made;
}

Task<std::unique_ptr<http::ClientResponse>> request_at(std::string url, http::ClientRequest request) {
  std::unique_ptr<http::ClientResponse> response;
  try {
    response = co_await http::ClientResponse::fetch(http::parse_base_url(url), std::move(request));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable && error.kind() != ErrorKind::timeout) throw;
    fail(ErrorKind::disconnected, "{}; is the server running?", error.what());
  }
  if (response->head().status >= 300) throw co_await read_problem(*response);
  co_return response;
}

}  // namespace

bool is_remote() {
  return server::environment("ROOST_URL").has_value();
}

std::string server_url() {
  const auto url = find_server().url;
  return url.substr(0, url.find_last_not_of('/') + 1);
}

Task<std::unique_ptr<http::ClientResponse>> request(http::ClientRequest request) {
  const auto server = find_server();
  request.target.insert(0, "/api/v1");
  request.headers.add("Authorization", fmt::format("Bearer {}", trim(server.token)));
  if (const auto end_user = server::environment("ROOST_END_USER")) request.headers.add("Roost-User", *end_user);
  co_return co_await request_at(server.url, std::move(request));
}

Task<Json> post_unauthenticated(std::string url, std::string path, Json body) {
  co_return co_await read_json(co_await request_at(std::move(url), json_request("POST", "/api/v1" + path, body)));
}

Task<Json> read_json(std::unique_ptr<http::ClientResponse> response) {
  co_return parse_json(co_await read_all(*response, mebibytes(64)));
}

Task<Json> call(std::string method, std::string path, Json body) {
  co_return co_await read_json(co_await request(json_request(std::move(method), std::move(path), body)));
}

Task<std::string> fetch_bytes(std::string path) {
  const auto response = co_await request({.target = std::move(path)});
  co_return co_await read_all(*response, gibibytes(1));
}

Task<Json> post_with_key(std::string path, Json body, std::string key) {
  auto post = json_request("POST", std::move(path), body);
  post.headers.add("Idempotency-Key", key);
  co_return co_await read_json(co_await request(std::move(post)));
}

Task<Json> post_once(std::string path, Json body) {
  const auto key = random_name(26);
  find_server();
  for (int tries = 1;; ++tries) {
    try {
      co_return co_await post_with_key(path, body, key);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::disconnected || tries == 5) throw;
    }
    co_await sleep_for(tries * 300ms);
  }
}

Task<Json> list_all(std::string path) {
  boost::json::array items;
  for (http::Query query{{"limit", "1000"}};;) {
    const auto page = co_await call("GET", http::with_query(path, query));
    for (const auto& item : page.at("items").as_array()) items.push_back(item);
    if (page.at("next").is_null()) break;
    query["after"] = from_json<std::string>(page.at("next"));
  }
  co_return JsonObject{{"items", std::move(items)}, {"next", nullptr}};
}

void Reconnection::connected() {
  was_connected_ = true;
  if (lost_at_ && report_) report_(true);
  lost_at_.reset();
}

Task<> Reconnection::persist(std::function<Task<>()> attempt) {
  while (true) {
    try {
      co_return co_await attempt();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::disconnected || !was_connected_) throw;
      if (lost_at_ && !report_ && Clock::now() - *lost_at_ > 60s) throw;
    }
    if (!lost_at_ && report_) report_(false);
    if (!lost_at_ && !report_) say("roost: lost the server; trying again for a minute");
    if (!lost_at_) lost_at_ = Clock::now();
    co_await sleep_for(250ms);
  }
}

}  // namespace roost::cli
