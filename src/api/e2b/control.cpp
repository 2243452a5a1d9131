#include "api/e2b/control.hpp"

#include "api/e2b/service.hpp"

namespace roost::api::e2b {
namespace {

const http::Response done{204};

void require_running(const Terms& terms) {
  if (terms.paused_at) fail(ErrorKind::not_found, "the sandbox is paused; connect to it to resume it");
}

Task<http::Response> kill(Control& call) {
  co_await call.sandboxes.kill(call.sandbox(), "it was killed as a sandbox");
  co_return done;
}

Task<http::Response> pause(Control& call) {
  if (!co_await call.sandboxes.pause(call.sandbox(), call.field<bool>("memory").value_or(true)))
    fail(ErrorKind::conflict, "the sandbox is paused already");
  co_return done;
}

Task<http::Response> connect(Control& call) {
  const auto sandbox = call.entered(call.sandbox());
  const auto& spec = sandbox->machine->record().spec;
  if (call.field<int>("cpuCount").value_or(spec.cpus) != spec.cpus ||
      mebibytes(call.field<int>("memoryMB").value_or(static_cast<int>(spec.ram.count >> 20))) != spec.ram)
    throw unsupported("a change of a sandbox's size");
  const bool was_paused = co_await call.sandboxes.resume(sandbox, call.seconds("timeout").value_or(5min),
                                                         call.field<bool>("memory") == false);
  co_return http::json_response(call.handle_of(*sandbox), was_paused ? 201 : 200);
}

Task<http::Response> resume(Control& call) {
  const auto sandbox = call.entered(call.sandbox());
  if (!sandbox->is_paused()) fail(ErrorKind::conflict, "the sandbox is running already");
  if (const auto auto_pause = call.field<bool>("autoPause"))
    co_await call.sandboxes.amend(sandbox, [&](Terms& terms) { terms.auto_pause = *auto_pause; });
  co_await call.sandboxes.resume(sandbox, call.seconds("timeout").value_or(15s), call.field<bool>("memory") == false);
  co_return http::json_response(call.handle_of(*sandbox), 201);
}

Task<http::Response> set_timeout(Control& call) {
  const auto timeout = call.seconds("timeout");
  if (!timeout) fail(ErrorKind::invalid, "timeout is missing");
  co_await call.sandboxes.amend(call.sandbox(), [&](Terms& terms) {
    require_running(terms);
    terms.ends_at = now() + *timeout;
  });
  co_return done;
}

Task<http::Response> refresh(Control& call) {
  co_await call.sandboxes.amend(call.sandbox(), [&](Terms& terms) {
    require_running(terms);
    terms.ends_at = std::max(terms.ends_at, now() + call.seconds("duration").value_or(15s));
  });
  co_return done;
}

Task<http::Response> set_network(Control& call) {
  co_await call.sandboxes.amend(call.entered(call.sandbox()), [&](Terms& terms) {
    read_network_rules(Peek(call.body), terms);
    terms.allows_internet = call.field<bool>("allow_internet_access");
  });
  co_return done;
}

Task<http::Response> set_retention(Control& call) {
  co_await call.sandboxes.amend(call.sandbox(),
                                [&](Terms& terms) { terms.retention = call.seconds("pausedRetentionSeconds"); });
  co_return done;
}

struct Route {
  std::string_view method;
  std::string_view path;
  Task<http::Response> (*handler)(Control&);
};

constexpr auto routes = std::to_array<Route>({{"POST", "sandboxes", create},
                                              {"GET", "sandboxes", list_sandboxes},
                                              {"GET", "sandboxes/*", describe_sandbox},
                                              {"DELETE", "sandboxes/*", kill},
                                              {"POST", "sandboxes/*/pause", pause},
                                              {"POST", "sandboxes/*/connect", connect},
                                              {"POST", "sandboxes/*/resume", resume},
                                              {"POST", "sandboxes/*/timeout", set_timeout},
                                              {"POST", "sandboxes/*/refreshes", refresh},
                                              {"PUT", "sandboxes/*/network", set_network},
                                              {"PUT", "sandboxes/*/paused-retention", set_retention},
                                              {"GET", "sandboxes/*/metrics", give_metrics},
                                              {"POST", "sandboxes/*/fork", fork},
                                              {"POST", "sandboxes/*/snapshots", make_snapshot},
                                              {"GET", "snapshots", list_snapshots},
                                              {"DELETE", "templates/*", remove_snapshot},
                                              {"GET", "templates/aliases/*", find_template}});

Error unknown_route(std::string_view first) {
  if (first == "templates")
    return unsupported("E2B's template builder", "`roost image build` makes a template from a Dockerfile");
  if (first.starts_with("volume"))
    return unsupported("E2B's volumes", "pause a sandbox, or make a snapshot, to keep its files");
  if (first == "secrets") return unsupported("E2B's secrets", "`roost secret set` keeps one outside the sandbox");
  return unsupported("this route of E2B's API");
}

}  // namespace

bool Control::may_enter(const Sandbox& sandbox) const {
  return gateway::parse_level(sandbox.terms.level) <= gateway::parse_level(key.network);
}

Held Control::entered(Held sandbox) const {
  if (may_enter(*sandbox)) return sandbox;
  fail(ErrorKind::forbidden,
       "sandbox {} was made by a key with the network level {}, and this key has {}; use that key, or a fork",
       sandbox->id, sandbox->terms.level, key.network);
}

std::optional<std::string> Control::query(std::string_view name) const {
  const auto found = request.target().query.find(name);
  return found != request.target().query.end() && !found->second.empty() ? std::optional(found->second) : std::nullopt;
}

std::optional<Duration> Control::seconds(std::string_view name) const {
  const auto count = field<int>(name);
  if (count && *count < 0) fail(ErrorKind::invalid, "{} cannot be negative", name);
  return count ? std::optional<Duration>(std::chrono::seconds(*count)) : std::nullopt;
}

JsonObject Control::handle_of(const Sandbox& sandbox) const {
  const auto& spec = sandbox.machine->record().spec;
  JsonObject handle{{"sandboxID", sandbox.id},
                    {"templateID", sandbox.terms.template_name},
                    {"alias", sandbox.terms.template_name},
                    {"clientID", "roost"},
                    {"envdVersion", envd_version},
                    {"envdAccessToken", sandbox.access_token},
                    {"domain", domain},
                    {"cpuCount", spec.cpus},
                    {"memoryMB", spec.ram.count >> 20}};
  if (!sandbox.terms.allows_public_traffic) handle["trafficAccessToken"] = sandbox.traffic_token;
  return handle;
}

Error unsupported(std::string_view what, std::string_view advice) {
  return {ErrorKind::invalid,
          fmt::format("Roost does not support {}; {}{}see its docs/e2b.md", what, advice, advice.empty() ? "" : "; ")};
}

Task<http::Response> serve_control(Control call) {
  std::span segments(call.request.target().segments);
  call.is_v2 = segments.size() > 1 && (segments[0] == "v2" || segments[0] == "v3");
  if (call.is_v2) segments = segments.subspan(1);
  const auto text = co_await call.request.read_body(mebibytes(1));
  const auto fits = [&](const std::string& pattern, const std::string& segment) {
    if (pattern == "*") call.id = segment;
    return pattern == "*" ? segment != "metrics" && segment != "tags" : pattern == segment;
  };
  for (const auto& route : routes) {
    if (route.method != call.request.head().method || !std::ranges::equal(split(route.path, '/'), segments, fits))
      continue;
    call.body = trim(text).empty() ? JsonObject() : parse_json(text);
    if (!call.body.is_object() && !call.body.is_null()) fail(ErrorKind::invalid, "the body must be a JSON object");
    co_return co_await route.handler(call);
  }
  co_return error_response(unknown_route(segments[0]), 501);
}

}  // namespace roost::api::e2b
