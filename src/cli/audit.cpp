#include "identity/audit.hpp"

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

using identity::AuditRecord;

Row row_of(const AuditRecord& one) {
  auto what =
      one.host ? to_string(http::Address{*one.host, static_cast<std::uint16_t>(one.port.value_or(0))}) : one.type;
  if (one.method) what = fmt::format("{} {}{}", *one.method, what, printable(one.path.value_or(""), 40));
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
          why};
}

Task<int> verify(const Invocation& invocation) {
  const auto reply = co_await call("GET", "/audit/verification");
  const auto check = from_json<identity::AuditCheck>(reply);
  print_result(invocation, reply,
               check.intact ? fmt::format("All {} records are intact. The last hash is {}", check.records, check.hash)
                            : fmt::format("Record {} was changed or removed.", check.records + 1));
  co_return check.intact ? 0 : 1;
}

}  // namespace

std::vector<Option> audit_options() {
  return {{"--machine ID", "Only about this machine"},
          {"--limit N", "How many, up to 1000 [100]"},
          {"--after NEXT", "Older ones: the `next` of an earlier page"}};
}

Task<int> print_audit(const Invocation& invocation, std::optional<std::string> type) {
  http::Query query;
  if (type) query["type"] = *type;
  for (const std::string name : {"machine", "limit", "after"}) {
    if (const auto value = invocation.find("--" + name)) query[name] = *value;
  }
  auto page = co_await call("GET", http::with_query("/audit", query));
  // At a terminal, the newest is nearest the prompt.
  if (!invocation.wants_json()) std::ranges::reverse(page.at("items").as_array());
  if (!invocation.wants_json() && page.at("next").is_string())
    say("There are older ones: --after " + from_json<std::string>(page.at("next")));
  print_list<AuditRecord>(invocation, page, {"TIME", "MACHINE", "DECISION", "WHAT", "OUT/IN", "SECRET", "WHY"}, row_of);
  co_return 0;
}

void add_audit_command(std::vector<Command>& commands) {
  auto options = audit_options();
  options.push_back({"--type TYPE", "Only egress, call, credential, approval, policy or secret"});
  options.push_back({"--verify", "Check the chain of hashes instead"});
  commands.push_back({"audit", "Show the record of decisions", options, [](const Invocation& invocation) {
                        return invocation.has("--verify") ? verify(invocation)
                                                          : print_audit(invocation, invocation.find("--type"));
                      }});
}

}  // namespace roost::cli
