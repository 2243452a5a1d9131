#include "store/database.hpp"

#include "base/testing.hpp"
#include "store/sqlite.hpp"

namespace roost::store {
namespace {

struct DatabaseTest : ::testing::Test {
  ScratchFolder folder = testing::temporary_folder();
  Database database{[this] { return open_sqlite(folder.path() / "db"); }};
  std::vector<Schema> first{{"notes", {"CREATE TABLE notes (text TEXT)"}}};

  Task<int> count() {
    return database.read([](Transaction& sql) { return sql.query_one("SELECT COUNT(*) FROM notes")->get<int>(0); });
  }
};

TEST_F(DatabaseTest, AFailedTransactionLeavesNothingAndTellsNobody) {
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

TEST_F(DatabaseTest, AMigrationKeepsRowsAndANewerFormatIsRefused) {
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

}  // namespace
}  // namespace roost::store
