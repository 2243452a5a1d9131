#include "server/roles.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <csignal>

#include "base/log.hpp"
#include "fleet/shared_files.hpp"
#include "fleet/watchdog.hpp"
#include "fleet/worker.hpp"
#include "http/authority.hpp"
#include "server/gateway_setup.hpp"
#include "server/logging.hpp"
#include "server/process.hpp"
#include "server/storage.hpp"

namespace roost::server {
namespace {

std::string name_of(const Settings& settings) {
  if (settings.node_name) return *settings.node_name;
  utsname host{};
  ::uname(&host);
  return to_lower(host.nodename);
}

/// Two hosts may be given one name by mistake, but they never share a home.
std::string holder_of(const Home& home) {
  const auto file = home.root() / "node";
  if (!fs::exists(file)) write_file_durably(file, random_name(20));
  return read_file(file);
}

void place_secret_key(const Home& home, const Settings& settings) {
  const auto present = read_file_if_present(home.secret_key_file());
  if (!present && !settings.secret_key)
    fail(ErrorKind::invalid, "a fleet's servers need one secret_key; `openssl rand -hex 32` makes it");
  if (!present) write_file_durably(home.secret_key_file(), settings.secret_key.value() + "\n");
  if (present && settings.secret_key.value_or(std::string(trim(*present))) != trim(*present))
    fail(ErrorKind::conflict, "secret_key differs from {}, which this home's secrets are under",
         home.secret_key_file().string());
}

/// PostgreSQL may be starting too.
Task<> prepare(fleet::Tables& tables) {
  for (bool told = false;; co_await sleep_for(500ms)) {
    try {
      co_return co_await tables.prepare();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable) throw;
      if (!std::exchange(told, true)) log::warn("waiting for the database: {}", error.what());
    }
  }
}

}  // namespace

Task<> run_in_fleet(const Home& home, const Settings& settings, api::ServerAddress address, Fd listener,
                    http::TlsServer* tls, const OnReady& on_ready, std::function<Task<>(const Lead&)> lead) {
  place_secret_key(home, settings);
  auto peers = http::listen_tcp(http::parse_address(settings.fleet_listen.value()));
  fleet::Tables tables(settings.database.value());
  co_await prepare(tables);
  fleet::SharedFiles files(tables, identity::derive_key(home.secret_key_file(), "shared files"));
  if (!fs::exists(home.authority_file())) write_file_durably(home.authority_file(), http::Authority::generate());
  co_await files.agree_on(home.authority_file());

  fleet::Seat seat(tables, holder_of(home), to_string(peers.address), settings.lease());
  fleet::Front front(seat, identity::derive_key(home.secret_key_file(), "servers"));
  // The term that this home's copies of memory are from.
  const auto term_file = home.root() / "term";
  const auto drop_copies_unless = [&](fleet::Epoch current) -> Task<> {
    const auto own = read_file_if_present(term_file);
    if (!own || own->empty() || own == std::to_string(current)) co_return;
    co_await offload([&] { memory::Vaults::drop_copies(home.memory_folder()); });
    write_file_durably(term_file, "");
  };
  const auto follow = [&]() -> Task<> {
    co_await drop_copies_unless(0);
    co_await files.pull(home.token_file());
  };
  const auto take_part = [&]() -> Task<> {
    co_await seat.await_lead(follow);
    const auto term = seat.leader().value();
    const auto on_open = [&]() -> Task<> {
      co_await files.push(home.token_file());
      write_file_durably(term_file, std::to_string(term.epoch));
    };
    const auto serve = [&]() -> Task<> {
      co_await drop_copies_unless(term.former_epoch);
      co_await files.pull(home.token_file());
      const Lead own{front, term.epoch, !fs::exists(term_file), on_open};
      if (!own.is_first) write_file_durably(term_file, std::to_string(term.epoch));
      co_await lead(own);
    };
    co_await finally(race(serve(), seat.hold()), seat.resign());
  };
  write_file_durably(home.address_file(), encode(address));
  on_ready(address);
  announce_readiness();
  co_await race(take_part(), front.run(std::move(listener), tls, std::move(peers.socket)));
}

Task<> run_worker(const Home& home, const Settings& settings, const OnReady& on_ready) {
  SignalWatcher signals({SIGINT, SIGTERM, SIGHUP});
  auto listener = http::listen_tcp(http::parse_address(settings.fleet_listen.value()));
  const auto cache = home.cache();
  cache.remove_abandoned_scratch();
  const auto kvm = co_await machine::probe_kvm(settings.backend_choice(), settings.kvm_patience, home.images(), cache);
  const machine::Backends backends(settings.backend_choice(), kvm, home.images(), cache);
  const gateway::Dialer dialer(uplink_of(home, settings, 0));
  const auto storage = storage_of(home, settings, dialer);
  const store::Buckets buckets = [&](const std::string& folder) { return storage.open(folder); };
  machine::LocalHost host({home.machines_folder(), home.checkpoints_folder(), home.images(), cache, backends, buckets},
                          settings);

  const auto holder = holder_of(home);
  fleet::Worker worker({.host = host,
                        .images = home.images(),
                        .cache = cache,
                        .buckets = buckets,
                        .isolation = backends.chosen(),
                        .database = settings.database.value(),
                        .key = settings.fleet_key,
                        .name = name_of(settings),
                        .holder = holder,
                        .address = to_string(listener.address),
                        .lease_time = settings.lease(),
                        .tenure_file = home.root() / "lease",
                        .watchdog_folder = {home.root() / ("watchdog-" + holder.substr(0, 8))},
                        .watchdog = {own_executable(), "watchdog", home.root()}});
  const auto obey = [&]() -> Task<> {
    while (co_await signals.next() == SIGINT) {
      log::info("this worker ends once its machines are moved away");
      worker.leave();
    }
  };
  log::info("{}", backends.chosen().reason);
  on_ready({"roost://" + to_string(listener.address), ::getpid()});
  announce_readiness();
  co_await race(worker.run(std::move(listener.socket)), obey());
}

Task<> run_watchdog(fs::path home) {
  start_logging(LogFormat::text);
  // It starts nothing, so it needs no image.
  const image::ImageStore images(home / "images");
  const machine::Backends backends(machine::BackendChoice::container, {}, images, images, false);
  const machine::Crew crew({home / "machines", home / "checkpoints", images, images, backends});
  co_await fleet::run_watchdog(crew, home / "lease", home / "server.lock");
}

}  // namespace roost::server
