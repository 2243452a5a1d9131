#include "cli/local_server.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/process.hpp"
#include "cli/client.hpp"
#include "cli/output.hpp"
#include "server/server.hpp"

namespace roost::cli {
namespace {

struct StartReport {
  std::optional<api::ServerAddress> address;
  wire::Failure failure;
};
BOOST_DESCRIBE_STRUCT(StartReport, (), (address, failure))

std::string ask_for_backend(const machine::KvmVerdict& kvm) {
  const bool is_root = ::geteuid() == 0;
  say(
      fmt::format("KVM does not work here: {}.\n"
                  "Roost can run machines in two other ways:\n\n"
                  "  1  Emulated virtual machine. It has a kernel of its own, and sleeps with no RAM or process.\n"
                  "     Programs in it run about 10 times slower.\n"
                  "  2  Container. Programs run at full speed, but on this host's kernel, which is a weaker boundary.\n"
                  "     It keeps its RAM while it sleeps, and Roost must run as root{}.\n",
                  kvm.reason, is_root ? "" : ", which it does not now"));
  while (true) {
    write_all(STDERR_FILENO, "Choose 1 or 2 [1]: ");
    std::string line(200, '\0');
    line.resize(read_some(STDIN_FILENO, line));
    if (line.empty()) fail(ErrorKind::invalid, "nothing was chosen; answer, or pass --backend to `roost up`");
    const auto answer = trim(line);
    // "auto" is a virtual machine too, and turns to KVM by itself once that works.
    if (answer.empty() || answer == "1" || answer == "vm") return "auto";
    if (answer != "2" && answer != "container") continue;
    if (is_root) return "container";
    say("Containers need root. Choose 1, or start again with sudo.");
  }
}

void rotate(const fs::path& log) {
  if (allocated_size(log) > mebibytes(8)) fs::rename(log, fs::path(log).concat(".1"));
}

Task<> await_other_server(const server::Home& home) {
  while (is_locked(home.lock_file()) && !home.running_server()) co_await sleep_for(20ms);
}

}  // namespace

Task<server::Settings> prepare_home(const server::Home& home, const server::Flags& flags) {
  auto settings = server::load_settings(home.settings_file(), flags);
  home.create();
  home.prepare_images(say);
  if (settings.role == server::Role::server) co_return settings;
  const auto kvm =
      co_await machine::probe_kvm(settings.backend_choice(), settings.kvm_patience, home.images(), home.cache());
  if (kvm.works()) co_return settings;

  if (!settings.backend && ::isatty(STDIN_FILENO) == 1 && ::isatty(STDERR_FILENO) == 1) {
    settings.backend = ask_for_backend(kvm.qemu);
    server::remember_setting(home.settings_file(), "backend", *settings.backend);
    say(fmt::format("Remembered in {}.", home.settings_file().string()));
  } else if (settings.backend != "container" && settings.backend != "firecracker") {
    say("KVM does not work here, so machines are emulated, and about 10 times slower; `roost doctor` says why.");
  }
  co_return settings;
}

Task<api::ServerAddress> start_detached(const server::Home& home, const server::Flags& flags) {
  rotate(home.log_file());
  const auto log = Fd::open(home.log_file(), O_WRONLY | O_CREAT | O_APPEND);
  auto pipe = make_pipe();
  Program program{.argv = {server::own_executable(), "up", "--report-to", "3"},
                  .descriptors = {{1, log.get()}, {2, log.get()}, {3, pipe.write.get()}},
                  .detached = true};
  for (const auto& [key, value] : flags) program.argv.insert(program.argv.end(), {server::flag_for(key), value});
  Child child(program);
  pipe.write.close();

  FdStream reports(std::move(pipe.read));
  const auto text = co_await read_all(reports, mebibytes(1));
  const auto report = text.empty() ? StartReport() : decode<StartReport>(text);
  if (report.address) co_return *report.address;
  co_await child.exited();
  if (text.empty()) fail(ErrorKind::internal, "the server ended as it started; see {}", home.log_file().string());
  throw Error(report.failure.kind, report.failure.message);
}

Task<> serve_detached(const server::Home& home, const server::Flags& flags, Fd report) {
  const auto tell = [&](const StartReport& news) {
    const auto text = encode(news);
    std::ignore = ::write(report.get(), text.data(), text.size());
    report.close();
  };
  try {
    // So that it keeps no folder of the user's in use.
    std::ignore = ::chdir("/");
    co_await server::run_server(home, server::load_settings(home.settings_file(), flags),
                                [&](const api::ServerAddress& address) { tell({address}); });
  } catch (const Error& error) {
    tell({.failure = {error.kind(), error.what()}});
    throw;
  }
}

Task<> ensure_server() {
  if (is_remote()) co_return;
  const auto home = server::Home::from_environment();
  co_await await_other_server(home);
  if (home.running_server()) co_return;

  const auto settings = co_await prepare_home(home, {});
  for (server::Flags flags;; flags["listen"] = "127.0.0.1:0") {
    try {
      const auto address = co_await start_detached(home, flags);
      say(fmt::format("Started the server at {}; `{} down` stops it.", address.url, own_name()));
      co_return;
    } catch (const Error& error) {
      // Another command got there first; or the usual port is taken, and nobody asked for it.
      const bool may_move = !settings.listen && flags.empty();
      if (error.kind() != ErrorKind::conflict || (!is_locked(home.lock_file()) && !may_move)) throw;
    }
    co_await await_other_server(home);
    if (home.running_server()) co_return;
  }
}

}  // namespace roost::cli
