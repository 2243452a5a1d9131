#include "service.hpp"

#include <fcntl.h>
#include <linux/random.h>
#include <sys/ioctl.h>

#include <ctime>

#include "base/log.hpp"
#include "commands.hpp"
#include "files.hpp"
#include "outlet.hpp"
#include "ports.hpp"
#include "tenant_init.hpp"
#include "wire/hello.hpp"
#include "wire/mux.hpp"

namespace roost::guest {
namespace {

void set_clock(std::int64_t microseconds) {
  const timespec time{microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
  check(::clock_settime(CLOCK_REALTIME, &time), "set the clock");
}

/// Every machine restored from one snapshot would otherwise draw the same bytes.
void reseed(std::string_view seed) {
  struct {
    int bits = 0;
    int size = 0;
    std::array<char, 64> bytes{};
  } entropy;
  entropy.size = static_cast<int>(seed.copy(entropy.bytes.data(), entropy.bytes.size()));
  entropy.bits = entropy.size * 4;  // It is hex.
  const auto device = Fd::open("/dev/urandom", O_WRONLY);
  check(::ioctl(device.get(), RNDADDENTROPY, &entropy), "add entropy");
  check(::ioctl(device.get(), RNDRESEEDCRNG), "reseed the random generator");
}

class Service {
 public:
  Service(Platform& platform, Tenant& tenant)
      : platform_(platform), tenant_(tenant), channel_(std::move(platform.channel)), connections_(channel_) {}

  Task<> run() {
    Scope background;
    background.spawn(halt_with_tenant(reaper_.watch(tenant_.keeper())));
    background.spawn(outlet_.run());
    co_await race(race(reaper_.run(), commands_.watch_limits()),
                  platform_.channel_is_serial ? serve_serial_port() : serve_socket());
  }

 private:
  Task<> halt_with_tenant(Task<int> keeper_status) {
    co_await std::move(keeper_status);
    tenant_ended_ = true;
    tenant_changed_.notify();
    if (shutting_down_) co_return;
    tenant_.sync();
    halt(platform_);
  }

  Task<> serve_serial_port() {
    while (true) {
      co_await serve_connections();
      // With no host, the port is always readable and always at its end, so there is nothing to wait on.
      co_await sleep_for(50ms);
    }
  }

  Task<> serve_socket() {
    while (true) {
      FdStream socket(co_await channel_.accept());
      connections_.reset(socket);
      co_await serve_connections();
    }
  }

  /// Until the channel itself ends.
  Task<> serve_connections() {
    while (true) {
      try {
        co_await connections_.accept();
      } catch (const Error&) {
        co_return;
      }
      Scope requests;
      wire::Mux mux(wire::Side::guest, [&](auto stream) { requests.spawn(answer(std::move(stream))); });
      try {
        const auto outlet = outlet_.use(mux, requests);
        co_await mux.run(connections_, {});
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::disconnected) log::warn("the channel failed: {}", error.what());
      }
      co_await requests.close();
    }
  }

  Task<> answer(std::unique_ptr<ByteStream> host) {
    std::string failure;
    try {
      co_await dispatch(co_await wire::read_request(*host), *host);
    } catch (const Error& error) {
      failure = wire::encode_failure(error);
    } catch (const fs::filesystem_error& error) {
      failure = wire::encode_failure({ErrorKind::internal, error.what()});
    }
    try {
      co_await host->write(failure);
      host->close_write();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the host has lost interest
    }
  }

  Task<> dispatch(wire::Request request, ByteStream& host) {
    if (is_file_request(request)) co_return co_await serve_file_request(tenant_, request, host);
    co_await choose<wire::Resume, wire::Attach, wire::Quiesce, wire::Sync, wire::SyncMemory, wire::Shutdown,
                    wire::GetLoad, wire::AwaitLimit, wire::Start, wire::ReadOutput, wire::WriteInput, wire::Signal,
                    wire::Terminate, wire::Resize, wire::Rebirth, wire::Connect, wire::GetMetrics, wire::ListCommands,
                    wire::Trim>(request, host);
  }

  template <class Message, class... Others>
  Task<> choose(const wire::Request& request, ByteStream& host) {
    if (request.type == Message::type) return handle(from_json<Message>(request.body), host);
    if constexpr (sizeof...(Others) > 0) {
      return choose<Others...>(request, host);
    } else {
      fail(ErrorKind::unavailable, "this machine's init is too old for '{}'; stop it, and it starts with the new one",
           request.type);
    }
  }

  template <class Reply = wire::Done>
  static Task<> reply(ByteSink& host, Reply value = {}) {
    co_await host.write(wire::encode_reply(value));
  }

  Task<> handle(const wire::Resume& request, ByteStream& host) {
    if (platform_.owns_kernel) {
      set_clock(request.unix_microseconds);
      reseed(request.seed);
    }
    if (std::exchange(frozen_, false)) tenant_.cgroup().set_frozen(false);
    return reply(host);
  }

  Task<> handle(wire::Attach request, ByteStream& host) {
    tenant_.attach(request);
    connections_.pin_key();
    init_waits_ = request.is_ahead;
    if (!init_waits_) co_await init_.start();
    co_await reply(host);
  }

  Task<> handle(wire::Rebirth request, ByteStream& host) {
    commands_.end_in_copy();
    tenant_.reattach(request);
    connections_.pin_key(request.boot);
    if (!request.is_ahead && std::exchange(init_waits_, false)) co_await init_.start();
    co_await reply(host);
  }

  static Task<> handle(const wire::Connect& request, ByteStream& host) { return serve_port(request.port, host); }

  Task<> handle(wire::Quiesce /*request*/, ByteStream& host) {
    frozen_ = true;
    tenant_.cgroup().set_frozen(true);
    // A process stuck in the kernel never freezes, but it does not run either.
    const auto deadline = Clock::now() + 10s;
    while (!tenant_.cgroup().is_frozen() && Clock::now() < deadline) co_await sleep_for(1ms);
    tenant_.sync();
    co_await reply(host);
  }

  Task<> handle(const wire::Trim& request, ByteStream& host) {
    if (!platform_.owns_kernel) fail(ErrorKind::invalid, "a container has no RAM of its own to trim");
    tenant_.sync();
    return reply(host, wire::RamUse{trim_ram(request.drops_caches)});
  }

  Task<> handle(wire::Sync /*request*/, ByteStream& host) {
    tenant_.sync();
    return reply(host);
  }

  Task<> handle(wire::SyncMemory /*request*/, ByteStream& host) {
    return reply(host, wire::Writes{tenant_.sync_memory()});
  }

  Task<> handle(wire::Shutdown /*request*/, ByteStream& host) {
    shutting_down_ = true;
    tenant_.cgroup().set_frozen(false);
    co_await commands_.terminate_all();
    co_await init_.stop();
    tenant_.cgroup().kill();
    while (!tenant_ended_) co_await tenant_changed_.wait();
    tenant_.sync();
    co_await reply(host);
  }

  Task<> handle(wire::GetLoad /*request*/, ByteStream& host) {
    return reply(host, wire::Load{tenant_.cgroup().cpu_microseconds()});
  }

  Task<> handle(wire::GetMetrics /*request*/, ByteStream& host) { return reply(host, tenant_.metrics()); }

  Task<> handle(wire::AwaitLimit /*request*/, ByteStream& host) {
    co_await reply(host, wire::LimitHit{co_await commands_.next_background_limit()});
  }

  Task<> handle(const wire::Start& request, ByteStream& host) { return reply(host, commands_.start(request)); }

  Task<> handle(const wire::ListCommands& request, ByteStream& host) { return reply(host, commands_.list(request)); }

  Task<> handle(wire::ReadOutput request, ByteStream& host) {
    const auto command = commands_.find(request.command);
    co_await command->serve_output(host, request.offset);
  }

  Task<> handle(wire::WriteInput request, ByteStream& host) {
    // Only whole input is used: the last bytes before a lost connection may be another connection's hello.
    const auto bytes = co_await read_all(host, wire::largest_input);
    const auto command = commands_.find(request.command);
    const auto place = request.appends ? std::nullopt : std::optional(request.offset);
    co_await reply(host, wire::Position{co_await command->write_input(place, bytes, request.last)});
  }

  Task<> handle(const wire::Signal& request, ByteStream& host) {
    commands_.find(request.command)->signal(request.signal);
    return reply(host);
  }

  Task<> handle(wire::Terminate request, ByteStream& host) {
    const auto command = commands_.find(request.command);
    co_await command->terminate();
    co_await reply(host);
  }

  Task<> handle(const wire::Resize& request, ByteStream& host) {
    commands_.find(request.command)->resize(request.size);
    return reply(host);
  }

  Platform& platform_;
  Tenant& tenant_;
  FdStream channel_;
  wire::Connections connections_;
  Reaper reaper_;
  Commands commands_{tenant_, reaper_};
  TenantInit init_{tenant_, reaper_};
  Outlet outlet_{tenant_.runs_containers()};
  bool init_waits_ = false;
  bool frozen_ = false;
  bool shutting_down_ = false;
  bool tenant_ended_ = false;
  Condition tenant_changed_;
};

}  // namespace

Task<> serve(Platform& platform, Tenant& tenant) {
  co_await Service(platform, tenant).run();
}

}  // namespace roost::guest
