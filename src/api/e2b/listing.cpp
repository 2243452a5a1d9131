// What is told of sandboxes: lists, details and metrics.

#include <ctime>

#include "api/e2b/control.hpp"

namespace roost::api::e2b {
namespace {

/// RFC 3339, with any fraction and any offset.
Time parse_any_time(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  std::string fraction;
  if (rest != nullptr && *rest == '.') {
    for (++rest; *rest >= '0' && *rest <= '9'; ++rest) fraction += *rest;
  }
  fraction.resize(3, '0');
  std::tm zone{};
  if (rest != nullptr) rest = ::strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0')
    fail(ErrorKind::invalid, "'{}' is not a time like 2030-01-31T12:00:00Z", printable(text, 40));
  return Time(std::chrono::seconds(::timegm(&parts) - zone.tm_gmtoff) + Duration(parse_count(fraction).value_or(0)));
}

/// The SDKs encode each name and value, then the pairs as a query, and that as a value of the URL's query.
Labels parse_metadata_filter(std::string_view text) {
  Labels wanted;
  for (const auto& pair : split(http::unescape(text), '&')) {
    const auto equals = pair.find('=');
    if (equals == std::string::npos) fail(ErrorKind::invalid, "the metadata filter looks like name=value&other=value");
    wanted[http::unescape(pair.substr(0, equals))] = http::unescape(pair.substr(equals + 1));
  }
  return wanted;
}

/// With commas between them, or each as a parameter of its own.
std::set<std::string> wanted_states(const Control& call) {
  if (!call.is_v2) return {"running"};
  const auto& target = call.request.head().target;
  std::set<std::string> states;
  for (const auto& pair : split(target.substr(target.find('?') + 1), '&')) {
    if (!pair.starts_with("state=")) continue;
    for (const auto& state : split(http::unescape(pair.substr(6)), ',')) {
      if (state != "running" && state != "paused") fail(ErrorKind::invalid, "a state is running or paused");
      states.insert(state);
    }
  }
  return states.empty() ? std::set<std::string>{"running", "paused"} : states;
}

std::optional<std::int64_t> count_in(const Control& call, std::string_view name) {
  const auto text = call.query(name);
  if (text && !parse_count(*text)) fail(ErrorKind::invalid, "{} must be a whole number", name);
  return text ? parse_count(*text) : std::nullopt;
}

std::string state_of(const Sandbox& sandbox) {
  return sandbox.is_paused() ? "paused" : "running";
}

JsonObject summary_of(const Control& call, const Sandbox& sandbox) {
  const auto& terms = sandbox.terms;
  auto summary = call.handle_of(sandbox);
  summary.erase("trafficAccessToken");
  summary["state"] = state_of(sandbox);
  summary["startedAt"] = to_json(terms.started_at);
  summary["endAt"] = to_json(terms.ends_at);
  summary["diskSizeMB"] = sandbox.machine->record().spec.disk.count >> 20;
  summary["metadata"] = to_json(terms.metadata);
  summary["pausedRetentionSeconds"] = to_json(terms.retention);
  summary["expiresAt"] = to_json(sandbox.is_paused() ? terms.deadline() : std::nullopt);
  summary["volumeMounts"] = boost::json::array();
  return summary;
}

}  // namespace

http::Response page_of(const Control& call, std::vector<Listed> items) {
  const auto order = call.query("order").value_or("desc");
  if (order != "asc" && order != "desc") fail(ErrorKind::invalid, "order is asc or desc");
  const auto limit = count_in(call, "limit").value_or(100);
  if (limit < 1) fail(ErrorKind::invalid, "limit must be at least 1");
  // A token names a place and not an item, so it outlives any removal.
  const auto place = [](const Listed& item) {
    return fmt::format("{:016}.{}", item.time.time_since_epoch().count(), item.id);
  };
  const auto precedes = [&](const std::string& one, const std::string& other) {
    return order == "asc" ? one < other : other < one;
  };
  if (const auto token = call.query("nextToken")) {
    if (token->find('.') != 16) fail(ErrorKind::invalid, "nextToken must be the X-Next-Token of an earlier page");
    std::erase_if(items, [&](const Listed& item) { return !precedes(*token, place(item)); });
  }
  std::ranges::sort(items, precedes, place);
  boost::json::array page;
  for (auto& item : std::span(items).first(std::min<std::size_t>(items.size(), limit)))
    page.push_back(std::move(item.json));
  auto response = http::json_response(page);
  if (page.size() < items.size()) response.headers.add("X-Next-Token", place(items[page.size() - 1]));
  return response;
}

Task<http::Response> list_sandboxes(Control& call) {
  const auto metadata = parse_metadata_filter(call.query("metadata").value_or(""));
  const auto states = wanted_states(call);
  const auto since = parse_any_time(call.query("startedAfter").value_or("1970-01-01T00:00:00Z"));
  const auto name = call.query("template");
  std::vector<Listed> found;
  for (const auto& sandbox : call.sandboxes.all()) {
    const auto& terms = sandbox->terms;
    if (sandbox->owner() != call.key.user || !states.contains(state_of(*sandbox)) || terms.started_at < since) continue;
    if (!std::ranges::includes(terms.metadata, metadata) || (name && name != terms.template_name)) continue;
    auto summary = summary_of(call, *sandbox);
    summary.erase("envdAccessToken");
    found.push_back({terms.started_at, sandbox->id, std::move(summary)});
  }
  if (call.is_v2) co_return page_of(call, std::move(found));
  std::ranges::sort(found, std::greater(), &Listed::time);
  boost::json::array all;
  for (auto& item : found) all.push_back(std::move(item.json));
  co_return http::json_response(all);
}

Task<http::Response> describe_sandbox(Control& call) {
  const auto sandbox = call.sandbox();
  const auto& terms = sandbox->terms;
  auto details = summary_of(call, *sandbox);
  if (!call.may_enter(*sandbox)) details.erase("envdAccessToken");
  details["allowInternetAccess"] = to_json(terms.allows_internet);
  details["lifecycle"] =
      JsonObject{{"onTimeout", terms.auto_pause ? "pause" : "kill"}, {"autoResume", terms.auto_resume}};
  JsonObject network{{"allowPublicTraffic", terms.allows_public_traffic}};
  if (!terms.allow_out.empty()) network["allowOut"] = to_json(terms.allow_out);
  if (!terms.deny_out.empty()) network["denyOut"] = to_json(terms.deny_out);
  if (terms.host_mask) network["maskRequestHost"] = *terms.host_mask;
  details["network"] = std::move(network);
  if (sandbox->is_paused()) details["pauseMode"] = terms.paused_with_ram ? "full" : "filesystem";
  co_return http::json_response(details);
}

Task<http::Response> give_metrics(Control& call) {
  const auto sandbox = call.sandbox();
  const auto& spec = sandbox->machine->record().spec;
  const auto start = count_in(call, "start").value_or(0);
  const auto end = count_in(call, "end").value_or(std::numeric_limits<std::int64_t>::max());
  boost::json::array metrics;
  for (const auto& sample : sandbox->samples) {
    const std::int64_t second = sample.time.time_since_epoch() / 1s;
    if (second < start || second > end) continue;
    metrics.emplace_back(JsonObject{{"timestamp", to_json(Time(std::chrono::seconds(second)))},
                                    {"timestampUnix", second},
                                    {"cpuCount", spec.cpus},
                                    {"cpuUsedPct", sample.cpu_percent},
                                    {"memUsed", sample.ram_used.count},
                                    {"memCache", sample.ram_cached.count},
                                    {"memTotal", spec.ram.count},
                                    {"diskUsed", sample.disk_used.count},
                                    {"diskTotal", sample.disk_size.count}});
  }
  co_return http::json_response(metrics);
}

}  // namespace roost::api::e2b
