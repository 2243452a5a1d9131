#include "machine/backend/qemu/qemu.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "image/initramfs.hpp"
#include "machine/backend/qemu/qmp.hpp"
#include "machine/backend/qemu/sandbox.hpp"
#include "machine/backend/supervisor.hpp"

namespace roost::machine {
namespace {

fs::path control_path(const Files& files) {
  return files.folder / "qmp.sock";
}

void make_blank_ram(const Plan& plan) {
  ::unlink(plan.files.ram().c_str());
  check(::ftruncate(Fd::open(plan.files.ram(), O_WRONLY | O_CREAT).get(), plan.ram.count), "make the RAM file");
}

std::string host_cpu() {
  std::string buffer(2048, '\0');
  buffer.resize(read_some(Fd::open("/proc/cpuinfo", O_RDONLY).get(), buffer));
  std::vector<std::string> facts;
  for (const auto& line : split(buffer, '\n')) {
    if (line.starts_with("model") && facts.size() < 2) facts.emplace_back(trim(line.substr(line.find(':') + 1)));
  }
  return join(facts, " ");
}

class QemuBackend final : public Backend {
 public:
  QemuBackend(Isolation isolation, const image::ImageStore& images, const image::ImageStore& cache)
      : isolation_(isolation), images_(images), cache_(cache) {}

  BackendInfo info() const override {
    return {"qemu", isolation_, {.own_kernel = true, .frees_ram_when_paused = true}};
  }

  Task<std::string> fingerprint() override {
    const auto engine = co_await find_engine();
    co_return fmt::format("{}; layout {}; {}; cpu {} on {}; kernel {}", engine.version, qemu::layout_version,
                          to_string(isolation_), qemu::cpu_model(isolation_), host_cpu_, kernel().vmlinux.sha256);
  }

  Task<> boot(Plan plan) override {
    const auto initramfs = co_await image::make_initramfs(cache_, images_.path(kernel().modules));
    const auto vmlinux = images_.path(kernel().vmlinux);
    const auto engine = co_await find_engine();
    const auto invocation = co_await offload([&] {
      make_blank_ram(plan);
      return qemu::to_boot(plan, engine, vmlinux, initramfs);
    });
    launch(invocation, plan, {});
  }

  Task<> restore(Plan plan, Files source) override {
    const auto engine = co_await find_engine();
    const bool is_template = source.folder != plan.files.folder;
    const auto state = co_await offload([&] {
      if (std::cmp_not_equal(fs::file_size(source.ram()), plan.ram.count)) {
        fail(ErrorKind::internal, "the RAM file has the wrong size");
      }
      if (is_template) make_blank_ram(plan);
      return read_file(source.device_state());
    });

    // The state travels over a socket: later versions of QEMU refuse the descriptor of a file.
    auto [ours, theirs] = make_socket_pair();
    launch(qemu::to_restore(plan, engine), plan, {{qemu::incoming_state, theirs.get()}});
    theirs.close();
    // Meanwhile, since QEMU takes about as long to start, and leaves the RAM alone until it has the state.
    if (is_template) co_await offload([&] { fill_sparse(source.ram(), plan.files.ram()); });
    FdStream incoming(std::move(ours));
    co_await within(60s, "restoring the machine", load(plan.files, state, incoming));
  }

  Task<> save(Files files) override {
    Qmp qmp(control_path(files));
    const auto state = co_await within(60s, "saving the machine", dump(qmp));
    co_await within(60s, "saving the machine", quit(qmp));
    co_await supervisor_.end(files, 5s);
    co_await offload([&] { write_file(files.device_state(), state); });
  }

  Task<> hold_still(Files files, fs::path state, Task<> meanwhile) override {
    Qmp qmp(control_path(files));
    const auto copy = [&]() -> Task<> {
      const auto bytes = co_await within(60s, "saving the machine", dump(qmp));
      co_await std::move(meanwhile);
      co_await offload([&] { write_file(state, bytes); });
    };
    co_await finally(copy(), within(60s, "letting the machine go on", go_on(qmp)));
  }

  Task<std::unique_ptr<ByteStream>> connect(Files files) override {
    co_return std::make_unique<FdStream>(connect_unix(files.channel()));
  }

  bool is_alive(const Files& files) const override { return Supervisor::is_alive(files); }

  Task<> destroy(Files files) override {
    co_await supervisor_.end(files, 0s);
    for (const auto& left : {control_path(files), files.folder / "kvm"}) ::unlink(left.c_str());
  }

 private:
  Task<qemu::Engine> find_engine() {
    // Asked again only when the program changes, as it can under a running server.
    const auto program = require_program("qemu-system-x86_64");
    if (const auto changed = fs::last_write_time(program); changed != version_of_) {
      const auto banner = co_await offload([&] { return run_program({.argv = {program, "--version"}}); });
      version_ = banner.substr(0, banner.find('\n'));
      version_of_ = changed;
    }
    co_return qemu::Engine{isolation_, version_};
  }

  const image::Kernel& kernel() {
    if (!kernel_) kernel_ = images_.find_kernel();
    if (!kernel_) fail(ErrorKind::unavailable, "there is no kernel yet; `roost image bootstrap` fetches one");
    return *kernel_;
  }

  /// We listen before QEMU exists, so nobody has to poll for its sockets.
  void launch(const qemu::Invocation& invocation, const Plan& plan, std::map<int, int> descriptors) {
    const auto channel = listen_unix(plan.files.channel());
    const auto control = listen_unix(control_path(plan.files));
    const qemu::Sandbox sandbox(invocation, plan, isolation_);
    auto program = sandbox.program();
    program.descriptors.merge(descriptors);
    program.descriptors.insert({{qemu::channel_socket, channel.get()}, {qemu::control_socket, control.get()}});
    supervisor_.launch(plan.files, std::move(program), qemu::process_lock);
  }

  static Task<> load(Files files, std::string_view state, FdStream& incoming) {
    Qmp qmp(control_path(files));
    co_await qmp.prepare_migration();
    const JsonObject source{{"uri", fmt::format("fd:{}", qemu::incoming_state)}};
    co_await qmp.execute("migrate-incoming", source);
    co_await incoming.write(state);
    incoming.close_write();
    co_await qmp.until_migrated();
    co_await qmp.execute("cont");
  }

  static Task<std::string> dump(Qmp& qmp) {
    auto [ours, theirs] = make_socket_pair();
    FdStream outgoing(std::move(ours));
    const JsonObject unthrottled{{"max-bandwidth", std::int64_t{1} << 40}};
    const JsonObject name{{"fdname", "state"}};
    const JsonObject target{{"uri", "fd:state"}};

    co_await qmp.prepare_migration();
    co_await qmp.execute("migrate-set-parameters", unthrottled);
    co_await qmp.execute("stop");
    co_await qmp.execute("getfd", name, theirs.get());
    theirs.close();
    co_await qmp.execute("migrate", target);
    auto state = co_await read_all(outgoing, mebibytes(64));
    co_await qmp.until_migrated();
    co_return state;
  }

  static Task<> go_on(Qmp& qmp) {
    // QEMU says that a migration is complete a moment before it accepts this.
    for (int tries = 1;; ++tries) {
      try {
        co_return co_await qmp.execute("cont");
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::internal || tries == 200) throw;
      }
      co_await sleep_for(10ms);
    }
  }

  static Task<> quit(Qmp& qmp) {
    try {
      co_await qmp.execute("quit");
    } catch (const Error& error) {
      // It may exit before it answers.
      if (error.kind() != ErrorKind::disconnected) throw;
    }
  }

  Isolation isolation_;
  const image::ImageStore& images_;
  const image::ImageStore& cache_;
  Supervisor supervisor_;
  std::string host_cpu_ = host_cpu();
  std::optional<image::Kernel> kernel_;
  std::string version_;
  fs::file_time_type version_of_;
};

}  // namespace

std::unique_ptr<Backend> make_qemu_backend(Isolation isolation, const image::ImageStore& images,
                                           const image::ImageStore& cache) {
  return std::make_unique<QemuBackend>(isolation, images, cache);
}

}  // namespace roost::machine
