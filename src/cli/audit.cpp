#include "identity/audit.hpp"

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "identity/caller.hpp"

namespace roost::cli {
namespace {

using identity::AuditRecord;

Row row_of(const AuditRecord& one) {
  auto what =
      one.host ? to_string(http::Address{*one.host, static_cast<std::uint16_t>(one.port.value_or(0))}) : one.type;
  if (one.method && !one.host) what = fmt::format("{} {}", *one.method, printable(one.path.value_or(""), 60));
  if (one.method && one.host) what = fmt::format("{} {}{}", *one.method, what, printable(one.path.value_or(""), 40));
  const bool has_traffic = one.host && one.decision == "allowed";
  // A refusal's own words name its rule.
  const auto why = one.host && !has_traffic
                       ? one.detail.value_or("")
                       : one.rule.value_or("") + (one.rule && one.detail ? ": " : "") + one.detail.value_or("");
  return {to_string(one.time),
          one.machine.value_or(MachineId()).str(),
          one.decision + (one.open ? ", open" : ""),
          what,
          has_traffic ? to_string(one.sent) + "/" + to_string(one.received) : "",
          join(one.secrets, ","),
          one.actor ? fmt::format("by {}{}{}", *one.actor, why.empty() ? "" : ": ", why) : why};
}

std::string describe(const identity::AuditCheck& check) {
  if (!check.intact) return fmt::format("Record {} was changed or removed.", check.records + 1);
  return fmt::format("All {} records are intact{}. The last hash is {}", check.records - check.removed,
                     check.removed > 0 ? fmt::format(", after {} that were past their retention", check.removed) : "",
                     check.hash);
}

Task<int> verify_all(const Invocation& invocation) {
  auto reply = co_await call("GET", "/audit/verifications");
  bool is_intact = true;
  std::vector<std::string> lines;
  for (const auto& item : reply.at("items").as_array()) {
    auto check = from_json<identity::AuditCheck>(item);
    check.removed = from_json<std::int64_t>(item.at("removed"));
    const auto user = from_json<UserId>(item.at("user"));
    is_intact = is_intact && check.intact;
    lines.push_back(
        fmt::format("{:14}  {}", user == identity::installation() ? "installation" : user.str(), describe(check)));
  }
  reply.as_object()["intact"] = is_intact;
  print_result(invocation, reply, join(lines, "\n"));
  co_return is_intact ? 0 : 1;
}

Task<int> verify(const Invocation& invocation) {
  const auto path = co_await for_user(invocation, "/audit/verification");
  const auto reply = co_await call("GET", path);
  const auto check = from_json<identity::AuditCheck>(reply);
  print_result(invocation, reply, describe(check));
  co_return check.intact ? 0 : 1;
}

}  // namespace

std::vector<Option> audit_options() {
  return {{"--machine ID", "Only about this machine"},
          {"--user NAME", "Another user's, or with `installation`, all administrative acts (administrators)"},
          {"--limit N", "How many, up to 1000 [100]"},
          {"--after NEXT", "Older ones: the `next` of an earlier page"}};
}

Task<int> print_audit(const Invocation& invocation, std::optional<std::string> type) {
  http::Query query;
  if (type) query["type"] = *type;
  for (const std::string name : {"machine", "limit", "after"}) {
    if (const auto value = invocation.find("--" + name)) query[name] = *value;
  }
  const auto path = co_await for_user(invocation, http::with_query("/audit", query));
  auto page = co_await call("GET", path);
  // At a terminal, the newest is nearest the prompt.
  if (!invocation.wants_json()) std::ranges::reverse(page.at("items").as_array());
  if (!invocation.wants_json() && page.at("next").is_string())
    say("There are older ones: --after " + from_json<std::string>(page.at("next")));
  print_list<AuditRecord>(invocation, page, {"TIME", "MACHINE", "DECISION", "WHAT", "OUT/IN", "SECRET", "WHY"}, row_of);
  co_return 0;
}

void add_audit_command(std::vector<Command>& commands) {
  auto options = audit_options();
  options.push_back({"--type TYPE", "Only one type, such as egress, approval, secret, user or admin"});
  options.push_back({"--verify", "Check that one chain of hashes instead"});
  commands.push_back({"audit", "Show the record of decisions", options, [](const Invocation& invocation) {
                        return invocation.has("--verify") ? verify(invocation)
                                                          : print_audit(invocation, invocation.find("--type"));
                      }});
  commands.push_back({"audit verify", "Check every chain of hashes that you may read", {}, verify_all});
}

}  // namespace roost::cli
