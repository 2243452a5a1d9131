#include "store/database.hpp"

#include "store/testing.hpp"

namespace roost::store {
namespace {

struct DatabaseTest : OnBothEngines {
  std::vector<Schema> first{{"notes", {"CREATE TABLE notes (text TEXT)"}}};

  Task<int> count() {
    return database.read([](Transaction& sql) { return sql.query_one("SELECT COUNT(*) FROM notes")->get<int>(0); });
  }
};
ROOST_ON_BOTH_ENGINES(DatabaseTest);

TEST_P(DatabaseTest, AFailedTransactionLeavesNothingAndTellsNobody) {
  testing::run([&]() -> Task<> {
    co_await database.migrate(first);
    bool told = false;
    co_await testing::failure_of(database.write([&](Transaction& sql) {
      sql.execute("INSERT INTO notes VALUES (?)", "x");
      sql.after_commit([&] { told = true; });
      fail(ErrorKind::conflict, "no");
    }));
    EXPECT_EQ(co_await count(), 0);
    EXPECT_FALSE(told);
  });
}

TEST_P(DatabaseTest, AMigrationKeepsRowsAndANewerFormatIsRefused) {
  testing::run([&]() -> Task<> {
    co_await database.migrate(first);
    co_await database.write(
        [](Transaction& sql) { sql.execute("INSERT INTO notes VALUES (?)", "'); DROP TABLE notes;"); });
    auto second = first;
    second[0].steps.emplace_back("ALTER TABLE notes ADD COLUMN size BIGINT");
    co_await database.migrate(second);
    co_await database.migrate(second);
    EXPECT_TRUE(testing::mentions(co_await testing::failure_of(database.migrate(first)), "a newer Roost"));
    EXPECT_EQ(co_await count(), 1);
  });
}

TEST_P(DatabaseTest, AMigrationThatFailsMidwayChangesNothing) {
  testing::run([&]() -> Task<> {
    auto broken = first;
    broken[0].steps.emplace_back("NONSENSE");
    co_await testing::failure_of(database.migrate(broken));
    co_await database.migrate(first);
    EXPECT_EQ(co_await count(), 0);
  });
}

TEST_P(DatabaseTest, ValuesComeBackAsTheyWentIn) {
  testing::run([&]() -> Task<> {
    co_await database.migrate({{"things", {"CREATE TABLE things (text TEXT, number BIGINT, nothing_there TEXT)"}}});
    const std::string text = "? $1 \\ ' \" 007 ż😀";
    constexpr auto number = std::numeric_limits<std::int64_t>::min();
    const auto changed = co_await database.write([&](Transaction& sql) {
      return sql.execute("INSERT INTO things VALUES (?, ?, ?), ('007', 2, '?')", text, number, std::optional<int>());
    });
    EXPECT_EQ(changed, 2);
    const auto rows =
        co_await database.read([](Transaction& sql) { return sql.query("SELECT * FROM things ORDER BY number"); });
    EXPECT_EQ(rows.at(0).values, (std::vector<Value>{text, number, {}}));
    EXPECT_EQ(rows.at(1).values, (std::vector<Value>{"007", 2, "?"}));
    const auto totals = co_await database.read(
        [](Transaction& sql) { return sql.query_one("SELECT SUM(number), COUNT(*) > 1 FROM things"); });
    EXPECT_EQ(totals->values, (std::vector<Value>{number + 2, 1}));
  });
}

TEST_P(DatabaseTest, AReadSeesOneMoment) {
  const auto writer = connect();
  const auto reader = connect();
  writer->run_script("CREATE TABLE notes (text TEXT)");
  reader->begin(Connection::Access::read);
  EXPECT_TRUE(reader->run("SELECT * FROM notes", {}).rows.empty());
  writer->run_script("INSERT INTO notes VALUES ('new')");
  EXPECT_TRUE(reader->run("SELECT * FROM notes", {}).rows.empty());
  reader->commit();
  EXPECT_EQ(reader->run("SELECT * FROM notes", {}).rows.size(), 1U);
}

}  // namespace
}  // namespace roost::store
