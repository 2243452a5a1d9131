#include "api/routes.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

using gateway::Rule;

std::string for_machine(std::string path, const Invocation& invocation) {
  const auto machine = invocation.find("--machine");
  return machine ? http::with_query(std::move(path), {{"machine", *machine}}) : path;
}

Task<int> add_rule(const Invocation& invocation, gateway::Action action) {
  const JsonObject wanted{{"action", to_json(action)},
                          {"host", to_json(invocation.get("HOST"))},
                          {"methods", to_json(split(join(invocation.all("--method"), ","), ','))},
                          {"path", to_json(invocation.find("--path"))},
                          {"to", action == gateway::Action::allow ? to_json(invocation.find("--to")) : Json()},
                          {"machine", to_json(invocation.find("--machine"))}};
  const auto made = co_await call("POST", "/egress/rules", wanted);
  print_result(invocation, made, "Added " + from_json<Rule>(made).describe());
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  const auto rules = co_await list_all(for_machine("/egress/rules", invocation));
  if (!invocation.wants_json()) {
    const auto info = from_json<api::EgressInfo>(co_await call("GET", for_machine("/egress", invocation)));
    say(fmt::format("Where no rule says otherwise, the level is {}.", info.level));
  }
  print_list<Rule>(invocation, rules, {"ID", "ACTION", "HOST", "METHODS", "PATH", "SERVED AT", "MACHINE"},
                   [](const Rule& one) -> Row {
                     return {one.id.str(),
                             to_string(one.action),
                             one.host,
                             join(one.methods, ","),
                             one.path.value_or(""),
                             one.to.value_or(""),
                             one.machine ? one.machine->str() : "all"};
                   });
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", invocation.path_of("egress/rules")));
  co_return 0;
}

Task<int> set_level(const Invocation& invocation) {
  const auto& level = invocation.get("LEVEL");
  const JsonObject wanted{{"level", level == "default" ? Json() : to_json(level)},
                          {"machine", to_json(invocation.find("--machine"))}};
  const auto reply = co_await call("PUT", "/egress/level", wanted);
  print_result(invocation, reply, "The level is " + from_json<api::EgressInfo>(reply).level);
  co_return 0;
}

Task<int> list_registries(const Invocation& invocation) {
  const auto info = from_json<api::EgressInfo>(co_await call("GET", "/egress"));
  std::vector<Row> rows{{"TOOL", "URL"}};
  boost::json::array items;
  for (const auto& [tool, urls] : info.registries) {
    for (const auto& url : urls) {
      rows.push_back({tool, url});
      items.emplace_back(JsonObject{{"tool", tool}, {"url", url}});
    }
  }
  invocation.wants_json() ? print(json_text(JsonObject{{"items", items}, {"next", nullptr}})) : print_table(rows);
  co_return 0;
}

}  // namespace

void add_egress_commands(std::vector<Command>& commands) {
  const Option machine{"--machine ID", "For this machine, and not for all of yours"};
  std::vector<Option> options{{"HOST", "HOST[:PORT]; *.example.com means every name below it"},
                              {"--method METHOD...", "Only HTTP requests with this method"},
                              {"--path PATH", "Only HTTP requests for this path and below; * stands for any text"},
                              machine};
  commands.push_back({"egress", "What machines may reach"});
  commands.push_back({"egress block", "Forbid a host", options,
                      [](const Invocation& given) { return add_rule(given, gateway::Action::block); }});
  options.push_back({"--to ADDRESS:PORT", "Where that name is served; for administrators"});
  commands.push_back({"egress allow", "Allow a host", options,
                      [](const Invocation& given) { return add_rule(given, gateway::Action::allow); }});
  commands.push_back({"egress ls", "List the rules", {{"--machine ID", "Those that bear on this machine"}}, list});
  commands.push_back({"egress rm", "Remove a rule", {{"ID", "From `roost egress ls`"}}, remove});
  commands.push_back({"egress level",
                      "Set what holds where no rule does",
                      {{"LEVEL", "none, packages, public or default"}, machine},
                      set_level});
  commands.push_back({"egress registries", "List the registries that the level packages allows", {}, list_registries});
  commands.push_back({"egress log", "Show the latest connections and requests", audit_options(),
                      [](const Invocation& given) { return print_audit(given, "egress"); }});
}

}  // namespace roost::cli
