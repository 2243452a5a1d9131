#include "store/sqlite.hpp"

#include <fcntl.h>
#include <sqlite3.h>

#include <map>

namespace roost::store {
namespace {

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

/// SQLite's buffers hold a path of 512 bytes, so a file is named through a descriptor of its folder. This is the usual
/// file layer, except that it takes such a name as it is, and does not follow the link to the long one.
const char* literal_path_layer() {
  static sqlite3_vfs layer = [] {
    auto copy = *sqlite3_vfs_find("unix");
    copy.zName = "unix-literal";
    copy.xFullPathname = [](sqlite3_vfs* /*layer*/, const char* name, int size, char* full_name) {
      sqlite3_snprintf(size, full_name, "%s", name);
      return SQLITE_OK;
    };
    return copy;
  }();
  sqlite3_vfs_register(&layer, 0);
  return layer.zName;
}

class Sqlite final : public Connection {
 public:
  explicit Sqlite(fs::path file) : file_(std::move(file)) {
    // SQLite gives its other files the mode of this one. Closing it again would drop other connections' locks.
    if (!fs::exists(file_)) Fd::open(file_, O_RDWR | O_CREAT);
    folder_ = Fd::open(fs::canonical(file_).parent_path(), O_PATH | O_DIRECTORY);
    sqlite3* handle = nullptr;
    const auto name = fmt::format("/proc/self/fd/{}/{}", folder_.get(), fs::canonical(file_).filename().string());
    const int status = sqlite3_open_v2(name.c_str(), &handle, SQLITE_OPEN_READWRITE, literal_path_layer());
    database_.reset(handle);
    require(status);
    sqlite3_busy_timeout(handle, 10'000);
    run_script(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        "PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON");
  }

  void begin(Access access) override { run(access == Access::write ? "BEGIN IMMEDIATE" : "BEGIN", {}); }
  void commit() override { run("COMMIT", {}); }
  void roll_back() noexcept override { sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

  Result run(std::string_view text, std::span<const Value> parameters) override {
    Result result;
    step_through(text, parameters, [&](sqlite3_stmt* statement) { result.rows.push_back(current_row(statement)); });
    result.changed = sqlite3_changes64(database_.get());
    return result;
  }

  void scan(std::string_view text, std::span<const Value> parameters, const RowTaker& take) override {
    std::vector<std::string> columns;
    step_through(text, parameters, [&](sqlite3_stmt* statement) {
      for (auto at = std::ssize(columns); at < sqlite3_column_count(statement); ++at)
        columns.emplace_back(sqlite3_column_name(statement, static_cast<int>(at)));
      take(columns, current_row(statement));
    });
  }

  /// Deleted rows are overwritten anyway. Only a rebuild also finds the stale copies that moving a row can leave in a
  /// page, and that holds the whole database in RAM.
  void scrub() override {
    if (std::cmp_less(fs::file_size(file_), mebibytes(256).count)) run_script("VACUUM");
    if (run("PRAGMA wal_checkpoint(TRUNCATE)", {}).rows.at(0).get<bool>(0))
      fail(ErrorKind::busy, "another program reads the database, so its log cannot be emptied yet");
  }

  void run_script(const std::string& script) override {
    require(sqlite3_exec(database_.get(), script.c_str(), nullptr, nullptr, nullptr));
  }

 private:
  template <class Visit>
  void step_through(std::string_view text, std::span<const Value> parameters, Visit visit) {
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(prepare(text), sqlite3_reset);
    int index = 0;
    for (const auto& value : parameters) require(bind(statement.get(), ++index, value));
    int status = SQLITE_OK;
    while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) visit(statement.get());
    if (status != SQLITE_DONE) require(status);
  }

  sqlite3_stmt* prepare(std::string_view text) {
    if (const auto found = statements_.find(text); found != statements_.end()) return found->second.get();
    sqlite3_stmt* statement = nullptr;
    require(sqlite3_prepare_v2(database_.get(), text.data(), static_cast<int>(text.size()), &statement, nullptr));
    statements_.emplace(text, Statement(statement, sqlite3_finalize));
    return statement;
  }

  static int bind(sqlite3_stmt* statement, int index, const Value& value) {
    if (const auto* number = std::get_if<std::int64_t>(&value)) return sqlite3_bind_int64(statement, index, *number);
    const auto* text = std::get_if<std::string>(&value);
    if (text == nullptr) return sqlite3_bind_null(statement, index);
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC, SQLITE_UTF8);
  }

  static Row current_row(sqlite3_stmt* statement) {
    Row row;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      auto& value = row.values.emplace_back();
      const int type = sqlite3_column_type(statement, column);
      if (type == SQLITE_INTEGER) {
        value = static_cast<std::int64_t>(sqlite3_column_int64(statement, column));
      } else if (type != SQLITE_NULL) {
        const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
        value = std::string(text, sqlite3_column_bytes(statement, column));
      }
    }
    return row;
  }

  void require(int status) const {
    if (status == SQLITE_OK) return;
    fail(status == SQLITE_FULL ? ErrorKind::no_space : ErrorKind::internal, "cannot use the database {}: {}",
         file_.string(), sqlite3_errmsg(database_.get()));
  }

  fs::path file_;
  Fd folder_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<Connection> open_sqlite(const fs::path& file) {
  return std::make_unique<Sqlite>(file);
}

}  // namespace roost::store
