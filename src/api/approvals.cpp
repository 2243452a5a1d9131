#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {
namespace {

struct Consent {
  approval::Reach scope = approval::Reach::once;
  std::optional<std::string> answer;  ///< To a question that takes words.
};
BOOST_DESCRIBE_STRUCT(Consent, (), (scope, answer))

bool is_services(const approval::Approval& approval) {
  return approval.kind == approval::budget_question && !approval.subject.starts_with(approval.owner.str());
}

/// A service has only the questions about its end users' budgets, and those are for no token that is limited to less.
Task<ApprovalId> answerable(const Call& call, const approval::Approvals& approvals) {
  const auto& caller = call.caller;
  const auto found = co_await approvals.get(caller.user, call.id<ApprovalId>());
  if (found.kind == approval::budget_question) {
    caller.require(identity::Area::admin, identity::Access::write);
    if (!caller.is_service) caller.require_administrator();
  }
  if (caller.is_service && !is_services(found))
    fail(ErrorKind::not_found, "the service has no approval {}; for an end user's, send Roost-User", found.id);
  co_return found.id;
}

}  // namespace

void add_approval_routes(Router& router, approval::Approvals& approvals) {
  using approval::Approval;

  paged(router.add("GET", "/approvals", "List approvals, newest first"))
      .for_services()
      .query("status", "open, which is the default, approved, denied, withdrawn or all.")
      .reply([&](Call& call) -> Task<store::Page<Approval>> {
        const auto wanted = call.query("status").value_or("open");
        const auto status = wanted == "all" ? std::nullopt : std::optional(parse_enum<approval::Status>(wanted));
        auto page =
            make_page(call, co_await approvals.list(call.caller.user, status, start_of_page(call), call.limit() + 1));
        if (call.caller.is_service) std::erase_if(page.items, std::not_fn(is_services));
        co_return page;
      });

  router.add("GET", "/approvals/{id}", "Describe an approval").reply([&](Call& call) {
    return approvals.get(call.caller.user, call.id<ApprovalId>());
  });

  router.add("POST", "/approvals/{id}/approve", "Say yes; only the first answer counts")
      .for_services()
      .takes<Consent>()
      .reply([&](Call& call) -> Task<Approval> {
        const auto consent = co_await call.body<Consent>();
        const auto id = co_await answerable(call, approvals);
        co_return co_await approvals.answer(call.caller.user, id, consent.scope, consent.answer);
      });

  router.add("POST", "/approvals/{id}/deny", "Say no; only the first answer counts")
      .for_services()
      .reply([&](Call& call) -> Task<Approval> {
        const auto id = co_await answerable(call, approvals);
        co_return co_await approvals.answer(call.caller.user, id, std::nullopt);
      });
}

}  // namespace roost::api
