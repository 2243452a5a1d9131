#include "store/postgres.hpp"

#include <libpq-fe.h>

#include <map>
#include <thread>

#include "base/log.hpp"

namespace roost::store {
namespace {

constexpr Duration verdict_patience = 60s;

constexpr const char* end_other_writer = R"(
  SELECT pg_terminate_backend(pid) FROM pg_locks
  WHERE locktype = 'advisory' AND granted AND objid = hashtext('roost')::oid
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))";

using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

/// `?` becomes $1, $2 and so on, except in a string.
std::string number_parameters(std::string_view statement) {
  std::string numbered;
  int count = 0;
  bool is_quoted = false;
  for (const char letter : statement) {
    if (letter == '\'') is_quoted = !is_quoted;
    numbered += letter == '?' && !is_quoted ? fmt::format("${}", ++count) : std::string(1, letter);
  }
  return numbered;
}

std::optional<std::string> to_text(const Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return std::nullopt;
  // libpq would silently end the text there.
  if (text->find('\0') != std::string::npos) fail(ErrorKind::invalid, "text may not hold a NUL character");
  return *text;
}

Value value_at(const PGresult* reply, int row, int column) {
  if (PQgetisnull(reply, row, column) == 1) return {};
  std::string text(PQgetvalue(reply, row, column), PQgetlength(reply, row, column));
  // From pg_type.dat. A sum of BIGINT is NUMERIC.
  enum : Oid { boolean = 16, bigint = 20, smallint = 21, integer = 23, numeric = 1700 };
  switch (PQftype(reply, column)) {
    case boolean: return std::int64_t{text == "t" ? 1 : 0};
    case bigint:
    case smallint:
    case integer:
    case numeric: return static_cast<std::int64_t>(std::stoll(text));
    default: return text;
  }
}

std::vector<Row> rows_of(const PGresult* reply) {
  std::vector<Row> rows(PQntuples(reply));
  for (int row = 0; row < PQntuples(reply); ++row) {
    for (int column = 0; column < PQnfields(reply); ++column) rows[row].values.push_back(value_at(reply, row, column));
  }
  return rows;
}

ErrorKind kind_of(const PGresult* reply) {
  const char* state = PQresultErrorField(reply, PG_DIAG_SQLSTATE);
  const std::string_view code = state != nullptr ? state : "08";
  if (code.starts_with("08") || code.starts_with("57P")) return ErrorKind::unavailable;
  return code == "53100" ? ErrorKind::no_space : code == "22021" ? ErrorKind::invalid : ErrorKind::internal;
}

class Postgres final : public Connection {
 public:
  Postgres(std::string url, std::optional<Fence> fence) : url_(std::move(url)), fence_(std::move(fence)) {
    // Apart, since libpq's own complaint would quote the URL, password and all.
    auto* options = PQconninfoParse(url_.c_str(), nullptr);
    if (options == nullptr) fail(ErrorKind::invalid, "the database's URL must look like postgresql://user@host/name");
    PQconninfoFree(options);
    connect();
  }

  void begin(Access access) override {
    // A server that restarted is noticed only by using the connection. Nothing has been done yet, so this is safe.
    persist(fence_ ? fence_->patience : 0s, [&] { start(access); });
    is_writing_ = access == Access::write;
  }

  /// If the connection breaks, the transaction may have committed all the same. Its mark tells, once we are back.
  void commit() override {
    if (!is_writing_) return run_script("COMMIT");
    const auto mark = random_name(20);
    try {
      return run_script(fmt::format("UPDATE last_commit SET mark = '{}'; COMMIT", mark));
    } catch (const Error&) {
      if (PQstatus(connection_.get()) == CONNECTION_OK) throw;
    }
    bool is_committed = false;
    try {
      persist(verdict_patience, [&] {
        become_the_writer();
        is_committed = run("SELECT mark FROM last_commit", {}).rows.at(0).get<std::string>(0) == mark;
      });
    } catch (const Error& error) {
      // What is in RAM could now differ from the rows. A new server reads them anew.
      log::warn("the server ends, since it cannot learn whether its last write was made: {}", error.what());
      std::_Exit(1);
    }
    if (!is_committed) fail(ErrorKind::unavailable, "PostgreSQL restarted, and nothing was written");
  }

  void roll_back() noexcept override { PQclear(PQexec(connection_.get(), "ROLLBACK")); }

  Result run(std::string_view statement, std::span<const Value> parameters) override {
    const auto reply = execute(statement, parameters);
    return {rows_of(reply.get()), parse_count(PQcmdTuples(reply.get())).value_or(0)};
  }

  void scan(std::string_view statement, std::span<const Value> parameters, const RowTaker& take) override {
    execute(fmt::format("DECLARE scan NO SCROLL CURSOR FOR {}", statement), parameters);
    while (true) {
      const auto reply = require(PQexec(connection_.get(), "FETCH 100 FROM scan"));
      if (PQntuples(reply.get()) == 0) break;
      std::vector<std::string> columns(PQnfields(reply.get()));
      for (int at = 0; at < std::ssize(columns); ++at) columns[at] = PQfname(reply.get(), at);
      for (const auto& row : rows_of(reply.get())) take(columns, row);
    }
    run_script("CLOSE scan");
  }

  /// Its own vacuum reuses the room in time.
  void scrub() override {}

  void run_script(const std::string& script) override { require(PQexec(connection_.get(), script.c_str())); }

 private:
  Reply execute(std::string_view statement, std::span<const Value> parameters) {
    std::vector<std::optional<std::string>> texts;
    std::vector<const char*> pointers;
    std::ranges::transform(parameters, std::back_inserter(texts), to_text);
    std::ranges::transform(texts, std::back_inserter(pointers),
                           [](const auto& text) { return text ? text->c_str() : nullptr; });
    return require(PQexecPrepared(connection_.get(), prepare(statement).c_str(), static_cast<int>(pointers.size()),
                                  pointers.data(), nullptr, nullptr, 0));
  }

  /// Does it on a new connection if this one turns out to be broken, and tries for that long to make one.
  void persist(Duration patience, const std::function<void()>& work) {
    const auto deadline = Clock::now() + patience;
    for (int tries = 0;; ++tries) {
      try {
        if (PQstatus(connection_.get()) != CONNECTION_OK) connect();
        return work();
      } catch (const Error&) {
        if (PQstatus(connection_.get()) == CONNECTION_OK || (tries > 0 && Clock::now() >= deadline)) throw;
      }
      if (tries > 0) std::this_thread::sleep_for(100ms);
    }
  }

  void connect() {
    statements_.clear();
    is_the_writer_ = false;
    const std::array<const char*, 6> keys{"connect_timeout", "tcp_user_timeout", "application_name",
                                          "dbname",          "client_encoding",  nullptr};
    const std::array<const char*, 6> values{"10", "30000", "roost", url_.c_str(), "UTF8", nullptr};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (PQstatus(connection_.get()) != CONNECTION_OK) {
      fail(ErrorKind::unavailable, "cannot reach PostgreSQL: {}", printable(trim(PQerrorMessage(connection_.get()))));
    }
    run_script("SET client_min_messages = error");
  }

  void start(Access access) {
    if (access == Access::write && !is_the_writer_) become_the_writer();
    run_script(access == Access::write ? "BEGIN" : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  }

  /// Transactions count on there being one writer, as in SQLite. One that was just killed lets go within a moment.
  void become_the_writer() {
    for (const auto deadline = Clock::now() + 3s; Clock::now() < deadline; std::this_thread::sleep_for(50ms)) {
      const bool has_lock = run("SELECT pg_try_advisory_lock(hashtext('roost'))", {}).rows.at(0).get<bool>(0);
      // After the lock, so that a server which takes over later finds this connection, and ends it.
      if (fence_ && !fence_->holds(*this)) {
        run_script("SELECT pg_advisory_unlock_all()");
        fail(ErrorKind::unavailable, "another server has taken over");
      }
      if (has_lock) {
        run_script(
            "CREATE TABLE IF NOT EXISTS last_commit (mark TEXT NOT NULL);"
            "INSERT INTO last_commit SELECT '' WHERE NOT EXISTS (SELECT 1 FROM last_commit)");
        is_the_writer_ = true;
        return;
      }
      if (fence_) run_script(end_other_writer);
    }
    fail(ErrorKind::conflict, "another Roost server is using this PostgreSQL database; give each its own");
  }

  const std::string& prepare(std::string_view statement) {
    if (const auto found = statements_.find(statement); found != statements_.end()) return found->second;
    const auto name = fmt::format("s{}", statements_.size());
    require(PQprepare(connection_.get(), name.c_str(), number_parameters(statement).c_str(), 0, nullptr));
    return statements_.emplace(statement, name).first->second;
  }

  /// The error leaves out PostgreSQL's detail, which quotes the row.
  Reply require(PGresult* result) const {
    Reply reply(result, PQclear);
    if (PQresultStatus(result) == PGRES_COMMAND_OK || PQresultStatus(result) == PGRES_TUPLES_OK) return reply;
    const char* message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    fail(kind_of(result), "cannot use PostgreSQL: {}",
         printable(trim(message != nullptr ? message : PQerrorMessage(connection_.get()))));
  }

  std::string url_;
  std::optional<Fence> fence_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::map<std::string, std::string, std::less<>> statements_;
  bool is_the_writer_ = false;
  bool is_writing_ = false;
};

}  // namespace

std::unique_ptr<Connection> open_postgres(const std::string& url, std::optional<Fence> fence) {
  return std::make_unique<Postgres>(url, std::move(fence));
}

}  // namespace roost::store
