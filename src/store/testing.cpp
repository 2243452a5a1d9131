#include "store/testing.hpp"

#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/process.hpp"
#include "store/postgres.hpp"
#include "store/sqlite.hpp"

namespace roost::store {
namespace {

/// Debian's PostgreSQL, on a Unix socket alone, for as long as the tests run.
class PostgresServer {
 public:
  PostgresServer() : folder_(fs::temp_directory_path() / ("roost-postgres-" + random_name(8))) {
    fs::create_directory(folder_);
    // It refuses to run as root.
    if (::geteuid() == 0) check(::chown(folder_.c_str(), nobody, nobody), "give away {}", folder_.string());
    run_program({.argv = command("initdb",
                                 {"--no-sync", "--auth=trust", "--username=roost", "--encoding=UTF8", "--no-locale"})});
    server_.emplace(Program{.argv = command("postgres", {"-k", folder_, "-h", "", "-F"})});
    for (const auto deadline = Clock::now() + 120s; !administrator_; std::this_thread::sleep_for(20ms)) {
      try {
        administrator_ = open_postgres(url_of("postgres"));
      } catch (const Error&) {
        if (Clock::now() > deadline) throw;
      }
    }
  }

  ~PostgresServer() {
    ::kill(server_->pid(), SIGQUIT);
    server_->wait();
    remove_tree(folder_);
  }

  std::string make_database() {
    const auto name = "test_" + random_name(8);
    administrator_->run_script("CREATE DATABASE " + name);
    return url_of(name);
  }

 private:
  static constexpr uid_t nobody = 65534;

  std::string url_of(const std::string& name) const {
    return fmt::format("postgresql://roost@/{}?host={}", name, folder_.string());
  }

  Arguments command(const char* program, const Arguments& arguments) const {
    Arguments argv;
    if (::geteuid() == 0) {
      argv = {"setpriv", "--clear-groups", "--pdeathsig=QUIT", fmt::format("--reuid={}", nobody),
              fmt::format("--regid={}", nobody)};
    }
    argv.insert(argv.end(),
                {fs::directory_iterator("/usr/lib/postgresql")->path() / "bin" / program, "-D", folder_ / "data"});
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    return argv;
  }

  fs::path folder_;
  std::optional<Child> server_;
  std::unique_ptr<Connection> administrator_;
};

}  // namespace

std::string OnBothEngines::make_postgres_database() {
  static PostgresServer server;
  return server.make_database();
}

std::unique_ptr<Connection> OnBothEngines::connect() const {
  return postgres_url.empty() ? open_sqlite(folder.path() / "db") : open_postgres(postgres_url);
}

}  // namespace roost::store
