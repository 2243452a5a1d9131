#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {
namespace {

struct ChainCheck : identity::AuditCheck {
  UserId user;
};
BOOST_DESCRIBE_STRUCT(ChainCheck, (identity::AuditCheck), (user, removed))

Route& of_any_chain(Route& route) {
  return route.query("user",
                     "For an administrator: that user's chain, or with `installation`, all administrative acts.");
}

UserId chain_of(const Call& call) {
  if (call.query("user") != "installation") return call.subject();
  call.caller.require_administrator();
  return identity::installation();
}

}  // namespace

void add_audit_routes(Router& router, identity::AuditLog& audit) {
  of_any_chain(paged(router.add("GET", "/audit", "List the records of decisions, newest first")))
      .query("type", "Only those of one type, such as egress, approval, secret, user or admin.")
      .query("machine", "Only those about this machine.")
      .reply([&](Call& call) -> Task<store::Page<identity::AuditRecord>> {
        identity::AuditQuery query{.type = call.query("type"), .limit = call.limit() + 1};
        if (const auto machine = call.query("machine")) query.machine = MachineId::parse(*machine);
        query.before = call.count("after").value_or(query.before);
        store::Page<identity::AuditRecord> page{co_await audit.list(chain_of(call), query)};
        if (std::ssize(page.items) > call.limit()) {
          page.items.pop_back();
          page.next = std::to_string(page.items.back().seq);
        }
        co_return page;
      });

  of_any_chain(router.add("GET", "/audit/verification", "Check the chain of hashes")).reply([&](Call& call) {
    return audit.verify(chain_of(call));
  });

  router.add("GET", "/audit/verifications", "Check every chain that the caller may read")
      .reply([&](Call& call) -> Task<store::Page<ChainCheck>> {
        std::vector owners{call.caller.user};
        if (call.caller.role == identity::Role::administrator) owners = co_await audit.owners();
        store::Page<ChainCheck> page;
        for (const auto& owner : owners) {
          const auto check = co_await audit.verify(owner);
          page.items.push_back({check, owner});
        }
        co_return page;
      });
}

}  // namespace roost::api
