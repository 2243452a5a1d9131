#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {

void add_audit_routes(Router& router, identity::AuditLog& audit) {
  paged(router.add("GET", "/audit", "List the records of decisions, newest first"))
      .query("type", "Only those of one type: egress, call, credential, approval, device, policy or secret.")
      .query("machine", "Only those about this machine.")
      .reply([&](Call& call) -> Task<store::Page<identity::AuditRecord>> {
        identity::AuditQuery query{.type = call.query("type"), .limit = call.limit() + 1};
        if (const auto machine = call.query("machine")) query.machine = MachineId::parse(*machine);
        query.before = call.count("after").value_or(query.before);
        store::Page<identity::AuditRecord> page{co_await audit.list(call.caller.user, query)};
        if (std::ssize(page.items) > call.limit()) {
          page.items.pop_back();
          page.next = std::to_string(page.items.back().seq);
        }
        co_return page;
      });

  router.add("GET", "/audit/verification", "Check the chain of hashes").reply([&](Call& call) {
    return audit.verify(call.caller.user);
  });
}

}  // namespace roost::api
