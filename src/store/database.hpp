#pragma once

#include <array>
#include <functional>
#include <memory>

#include "base/async.hpp"
#include "store/sql.hpp"

namespace roost::store {

/// Used on a pool thread, so the code that holds one must leave the event loop's objects alone.
class Transaction {
 public:
  explicit Transaction(Connection& connection) : connection_(connection) {}

  template <class... Parameters>
  std::vector<Row> query(std::string_view statement, const Parameters&... parameters) {
    return run(statement, parameters...).rows;
  }

  template <class... Parameters>
  std::optional<Row> query_one(std::string_view statement, const Parameters&... parameters) {
    auto rows = query(statement, parameters...);
    return rows.empty() ? std::nullopt : std::optional(std::move(rows.front()));
  }

  /// Returns how many rows it changed.
  template <class... Parameters>
  std::int64_t execute(std::string_view statement, const Parameters&... parameters) {
    return run(statement, parameters...).changed;
  }

  /// For a caller that knows neither the size of the result nor its columns.
  template <class... Parameters>
  void scan(const Connection::RowTaker& take, std::string_view statement, const Parameters&... parameters) {
    const std::array<Value, sizeof...(Parameters)> values{to_value(parameters)...};
    connection_.scan(statement, values, take);
  }

  void execute_with(std::string_view statement, std::span<const Value> values) { connection_.run(statement, values); }

  /// Runs on the event loop, if the transaction commits.
  void after_commit(std::function<void()> action) { after_commit_.push_back(std::move(action)); }

 private:
  friend class Database;

  template <class... Parameters>
  Result run(std::string_view statement, const Parameters&... parameters) {
    const std::array<Value, sizeof...(Parameters)> values{to_value(parameters)...};
    return connection_.run(statement, values);
  }

  Connection& connection_;
  std::vector<std::function<void()>> after_commit_;
};

using Work = std::function<void(Transaction&)>;

/// The tables of one folder. Each step is a script that has been released: add steps, and change none.
struct Schema {
  std::string folder;
  std::vector<std::string> steps;
};

using Connector = std::function<std::unique_ptr<Connection>()>;
using Versions = std::map<std::string, std::int64_t>;

/// Those that the steps make, each after the ones that it refers to.
std::vector<std::string> tables_of(const std::vector<Schema>& schemas);

class Database {
 public:
  /// Opens two connections, so that reads never wait for a write to reach the disk.
  explicit Database(const Connector& connect);

  /// Applies the missing steps, all or none. Refuses a database that a newer Roost has written, and leaves it
  /// untouched.
  Task<> migrate(std::vector<Schema> schemas);

  /// The same, as a part of a larger transaction.
  static void migrate(Transaction& sql, const std::vector<Schema>& schemas);

  /// By folder, how many steps have been applied. It needs a transaction that writes.
  static Versions versions(Transaction& sql);

  /// Each is one transaction, which rolls back if `work` throws. Once begun, it ends even if the caller is cancelled.
  template <class Function>
  auto write(Function work) {
    return transact(writer_, std::move(work));
  }

  template <class Function>
  auto read(Function work) {
    return transact(reader_, std::move(work));
  }

  /// A read that may take long. It has a connection of its own, and so holds up no other.
  Task<> read_apart(Work work);

  /// See Connection::scrub(). Throws `busy` during a long read.
  Task<> scrub();

  /// As they were migrated.
  const std::vector<Schema>& schemas() const { return schemas_; }

 private:
  struct Lane {
    std::unique_ptr<Connection> connection;
    Connection::Access access;
    Mutex turn;
  };

  template <class Function, class Value = std::invoke_result_t<Function&, Transaction&>>
  static Task<Value> transact(Lane& lane, Function work) {
    if constexpr (std::is_void_v<Value>) {
      co_await run(lane, std::ref(work));
    } else {
      std::optional<Value> result;
      co_await run(lane, [&](Transaction& transaction) { result.emplace(work(transaction)); });
      co_return std::move(result).value();
    }
  }

  static Task<> run(Lane& lane, Work work);

  Connector connect_;
  std::vector<Schema> schemas_;
  int long_reads_ = 0;
  Lane writer_;
  Lane reader_;
};

/// A page of a list. `next` is the cursor of the following page.
template <class Item>
struct Page {
  std::vector<Item> items;
  std::optional<std::string> next;

  BOOST_DESCRIBE_CLASS(Page, (), (items, next), (), ())
};

}  // namespace roost::store
