#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {
namespace {

struct Consent {
  approval::Reach scope = approval::Reach::once;
  std::optional<std::string> answer;  ///< To a question that takes words.
};
BOOST_DESCRIBE_STRUCT(Consent, (), (scope, answer))

}  // namespace

void add_approval_routes(Router& router, approval::Approvals& approvals) {
  using approval::Approval;

  paged(router.add("GET", "/approvals", "List approvals, newest first"))
      .query("status", "open, which is the default, approved, denied, withdrawn or all.")
      .reply([&](Call& call) -> Task<store::Page<Approval>> {
        const auto wanted = call.query("status").value_or("open");
        const auto status = wanted == "all" ? std::nullopt : std::optional(parse_enum<approval::Status>(wanted));
        co_return make_page(call,
                            co_await approvals.list(call.caller.user, status, start_of_page(call), call.limit() + 1));
      });

  router.add("GET", "/approvals/{id}", "Describe an approval").reply([&](Call& call) {
    return approvals.get(call.caller.user, call.id<ApprovalId>());
  });

  router.add("POST", "/approvals/{id}/approve", "Say yes; only the first answer counts")
      .takes<Consent>()
      .reply([&](Call& call) -> Task<Approval> {
        const auto consent = co_await call.body<Consent>();
        co_return co_await approvals.answer(call.caller.user, call.id<ApprovalId>(), consent.scope, consent.answer);
      });

  router.add("POST", "/approvals/{id}/deny", "Say no; only the first answer counts").reply([&](Call& call) {
    return approvals.answer(call.caller.user, call.id<ApprovalId>(), std::nullopt);
  });
}

}  // namespace roost::api
