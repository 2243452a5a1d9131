#include "approval/approvals.hpp"

#include "identity/accounts.hpp"
#include "identity/audit.hpp"
#include "store/testing.hpp"

namespace roost::approval {
namespace {

struct ApprovalsTest : store::OnBothEngines {
  Approvals approvals{database};
  UserId user = UserId::generate();
  Question question{.kind = "egress", .subject = "a.example:443", .machine = MachineId::generate()};

  Task<> prepare() {
    co_await database.migrate({identity::Accounts::schema(), identity::AuditLog::schema(), Approvals::schema()});
    co_await database.write([&](store::Transaction& sql) {
      sql.execute("INSERT INTO users (id, name, role, created_at) VALUES (?, 'admin', 'member', 0)", user);
    });
  }

  Task<std::vector<Approval>> open() { return approvals.list(user, Status::open, {Time::max(), ""}, 100); }
};
ROOST_ON_BOTH_ENGINES(ApprovalsTest);

TEST_P(ApprovalsTest, ManyWhoAskShareOneQuestionAndOneAnswer) {
  testing::run([&]() -> Task<> {
    co_await prepare();
    int approved = 0;
    const auto ask = [&]() -> Task<> {
      if ((co_await approvals.ask(user, question, 1h)).status == Status::approved) ++approved;
    };
    Scope askers;
    for (int count = 0; count < 100; ++count) askers.spawn(ask());
    while ((co_await open()).empty()) co_await sleep_for(1ms);
    const auto id = (co_await open()).at(0).id;

    EXPECT_FALSE((co_await approvals.answer(user, id, Reach::once)).late);
    EXPECT_EQ((co_await testing::failure_of(approvals.answer(user, id, std::nullopt))).kind(), ErrorKind::conflict);
    co_await askers.join();
    EXPECT_EQ(approved, 100);
    EXPECT_NE((co_await approvals.ask(user, question, 0s)).id, id);
  });
}

TEST_P(ApprovalsTest, ALateYesIsGoodOnceAndANoIsRemembered) {
  testing::run([&]() -> Task<> {
    co_await prepare();
    const auto first = co_await approvals.ask(user, question, 0s);
    EXPECT_EQ((co_await testing::failure_of(approvals.answer(UserId::generate(), first.id, Reach::once))).kind(),
              ErrorKind::not_found);
    EXPECT_EQ((co_await testing::failure_of(approvals.answer(user, first.id, Reach::always))).kind(),
              ErrorKind::invalid);
    EXPECT_TRUE((co_await approvals.answer(user, first.id, Reach::once)).late);
    EXPECT_EQ((co_await approvals.ask(user, question, 0s)).status, Status::approved);

    const auto second = co_await approvals.ask(user, question, 0s);
    EXPECT_EQ(second.status, Status::open);
    co_await approvals.answer(user, second.id, std::nullopt);
    EXPECT_EQ((co_await approvals.ask(user, question, 1h)).status, Status::denied);
  });
}

TEST_P(ApprovalsTest, AMachineCannotAskWithoutEnd) {
  testing::run([&]() -> Task<> {
    co_await prepare();
    for (int count = 0; count < 20; ++count) {
      question.subject += "x";
      co_await approvals.ask(user, question, 0s);
    }
    question.subject += "x";
    EXPECT_EQ((co_await testing::failure_of(approvals.ask(user, question, 0s))).kind(), ErrorKind::busy);
    co_await database.write(
        [&](store::Transaction& sql) { approvals.withdraw(sql, user, [](const Approval&) { return true; }); });
    EXPECT_TRUE((co_await open()).empty());
  });
}

}  // namespace
}  // namespace roost::approval
