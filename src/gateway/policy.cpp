#include "gateway/policy.hpp"

namespace roost::gateway {
namespace {

/// Where a host is served, and whether that may be private, is a fact about the host. So a rule that says neither, such
/// as a narrower one or an approval's, takes them from the rules for all of it.
Route route_of(const Rule& deciding, const Policy& policy) {
  Route route;
  for (const auto& rule : policy.rules) {
    if (rule.action == Action::block || (&rule != &deciding && rule.is_partial())) continue;
    if (rule.to) return {http::parse_address(*rule.to), true, true};
    route.reaches_private = route.reaches_private || rule.reaches_private;
    route.names_port = route.names_port || (rule.reaches_private && rule.pattern.port);
  }
  return route;
}

Decision follow(const Rule& rule, const Policy& policy) {
  if (rule.action == Action::allow)
    return {.verdict = Verdict::allow, .rule = rule.describe(), .route = route_of(rule, policy)};
  return {Verdict::refuse, rule.describe(),
          fmt::format("{} forbids it; `roost egress rm {}` lifts that", rule.describe(), rule.id)};
}

bool is_download(const RequestLine& request) {
  return (request.method == "GET" || request.method == "HEAD") && !request.uploads;
}

/// What Roost itself allows: the machine's repository, its agent's model, and packages.
std::optional<Decision> find_grant(const Policy& policy, const RequestLine* request) {
  Decision grant{request != nullptr ? Verdict::allow : Verdict::by_request};
  if (policy.repository && (request == nullptr || policy.repository->owns(*request))) {
    grant.rule = "the session's repository";
    grant.route.reaches_private = policy.repository->reaches_private;
    grant.is_repository = true;
    return grant;
  }
  if (policy.model && (request == nullptr || policy.model->owns(*request))) {
    grant.rule = "the session's model";
    grant.route.reaches_private = policy.model->reaches_private;
    grant.is_model = true;
    return grant;
  }
  const bool was_sent =
      request != nullptr ? std::ranges::count(policy.redirections, request->path) > 0 : !policy.redirections.empty();
  if (policy.level == Level::none || (request != nullptr && !is_download(*request))) return std::nullopt;
  if (!policy.registry && (!was_sent || policy.level == Level::open)) return std::nullopt;
  grant.rule = "level packages";
  grant.route = policy.registry.value_or(Route());
  grant.is_download = true;
  return grant;
}

/// A rule that says where the host is served holds for a grant too.
Decision with_rules_route(Decision grant, const Policy& policy) {
  const auto served = std::ranges::find_if(policy.rules, [](const Rule& rule) { return rule.to.has_value(); });
  if (served != policy.rules.end()) grant.route = route_of(*served, policy);
  return grant;
}

Decision by_level(const Policy& policy, const Destination& destination) {
  const auto level = "level " + to_string(policy.level);
  const auto advice = fmt::format("`roost egress allow {}` allows it", to_string(destination));
  if (policy.level == Level::open) return {Verdict::allow, level};
  if (policy.model) return {Verdict::refuse, level, "a model's host is open for inference only; " + advice};
  if (policy.level == Level::none) {
    return {Verdict::refuse, level,
            fmt::format("level none allows only what a rule names; `roost egress allow {} --machine ID` allows it",
                        to_string(destination))};
  }
  if (policy.registry) return {Verdict::refuse, level, "level packages is for downloads only; " + advice};
  return {Verdict::unknown, level,
          "level packages allows only package registries, and no rule names this host; " + advice};
}

Decision by_rules(const Policy& policy, const Destination& destination, const RequestLine* request) {
  const auto grant = find_grant(policy, request);
  const Rule* limit = nullptr;
  for (const auto& rule : policy.rules) {
    if (rule.is_partial() && request == nullptr) return {Verdict::by_request, rule.describe()};
    if (rule.is_partial() && !rule.covers(*request)) {
      if (rule.action == Action::allow && limit == nullptr) limit = &rule;
      continue;
    }
    // A grant may reach where the rule does not, and pushes and model calls must be seen whatever allows the host.
    if (rule.action == Action::block || !grant || (rule.reaches_private && !grant->is_repository && !grant->is_model))
      return follow(rule, policy);
    auto decision = with_rules_route(*grant, policy);
    decision.route.reaches_private = decision.route.reaches_private || rule.reaches_private;
    return decision;
  }
  if (grant) return with_rules_route(*grant, policy);
  if (limit == nullptr) return by_level(policy, destination);
  return {
      Verdict::refuse, limit->describe(),
      fmt::format("{} does not cover this request; `roost egress allow {}` allows all, and takes --method and --path",
                  limit->describe(), to_string(destination))};
}

}  // namespace

std::string to_string(Level level) {
  return level == Level::none ? "none" : level == Level::packages ? "packages" : "public";
}

Level parse_level(std::string_view text) {
  for (const auto level : {Level::none, Level::packages, Level::open}) {
    if (to_string(level) == text) return level;
  }
  fail(ErrorKind::invalid, "'{}' is not a level; they are none, packages and public", printable(text, 40));
}

Decision judge(const Policy& policy, const Destination& destination, const RequestLine* request) {
  auto decision = by_rules(policy, destination, request);
  if (policy.fence == nullptr) return decision;
  if (policy.fence->level == "none")
    return {Verdict::refuse, "level none", "the sandbox's key has the network level none"};
  if (!policy.fence->shuts_out(destination, decision.route)) return decision;
  return {Verdict::refuse, "the sandbox's network rules", "the sandbox's network rules deny it"};
}

}  // namespace roost::gateway
