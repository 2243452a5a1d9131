#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {
namespace {

struct LevelRequest {
  std::optional<std::string> level;
  std::optional<MachineId> machine;
};
BOOST_DESCRIBE_STRUCT(LevelRequest, (), (level, machine))

/// The caller's own, if one is named.
std::optional<MachineId> checked(const Call& call, const machine::Machines& machines, std::optional<MachineId> id) {
  if (id) machines.get(call.caller.user, *id);
  return id;
}

std::optional<MachineId> machine_in_query(const Call& call, const machine::Machines& machines) {
  const auto id = call.query("machine");
  return checked(call, machines, id ? std::optional(MachineId::parse(*id)) : std::nullopt);
}

}  // namespace

void add_egress_routes(Router& router, gateway::Gateway& gateway, const machine::Machines& machines) {
  auto& policies = gateway.policies();
  const auto describe = [&](const Call& call, const std::optional<MachineId>& machine) {
    return EgressInfo{to_string(policies.level_of(call.caller.user, machine)), gateway.packages().registries()};
  };

  router.add("GET", "/egress", "Give the level, and the registries that `packages` means")
      .query("machine", "That of this machine, and not the user's.")
      .reply([&, describe](Call& call) -> Task<EgressInfo> {
        co_return describe(call, machine_in_query(call, machines));
      });

  router.add("PUT", "/egress/level", "Set the level to none, packages or public; null gives the default again")
      .takes<LevelRequest>()
      .reply([&, describe](Call& call) -> Task<EgressInfo> {
        const auto request = co_await call.body<LevelRequest>();
        const auto level = request.level ? std::optional(gateway::parse_level(*request.level)) : std::nullopt;
        co_await policies.set_level(call.caller.user, checked(call, machines, request.machine), level);
        co_return describe(call, request.machine);
      });

  paged(router.add("GET", "/egress/rules", "List rules, newest first"))
      .query("machine", "Leave out those of other machines.")
      .reply([&](Call& call) -> Task<store::Page<gateway::Rule>> {
        auto rules = policies.rules_of(call.caller.user);
        const auto machine = machine_in_query(call, machines);
        std::erase_if(rules, [&](const auto& rule) { return machine && rule.machine && rule.machine != machine; });
        co_return make_page(call, std::move(rules));
      });

  router.add("POST", "/egress/rules", "Add a rule, in place of one about the same requests; it holds at once")
      .takes<gateway::RuleSpec>()
      .reply(
          [&](Call& call) -> Task<gateway::Rule> {
            const auto spec = co_await call.body<gateway::RuleSpec>();
            checked(call, machines, spec.machine);
            co_return co_await policies.add_rule(call.caller, spec);
          },
          201);

  router.add("DELETE", "/egress/rules/{id}", "Remove a rule").reply([&](Call& call) -> Task<Nothing> {
    co_await policies.remove_rule(call.caller.user, call.id<RuleId>());
    co_return Nothing{};
  });
}

}  // namespace roost::api
