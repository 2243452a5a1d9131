#include "machine/backend/qemu/qemu.hpp"

#include <unistd.h>

#include "machine/backend/qemu/qmp.hpp"
#include "machine/backend/qemu/sandbox.hpp"
#include "machine/backend/supervisor.hpp"
#include "machine/backend/vmm.hpp"

namespace roost::machine {
namespace {

fs::path control_path(const Files& files) {
  return files.folder / "qmp.sock";
}

class QemuBackend final : public Backend {
 public:
  QemuBackend(Isolation isolation, const image::ImageStore& images, const image::ImageStore& cache)
      : isolation_(isolation), kernel_(images), cache_(cache) {}

  BackendInfo info() const override {
    return {"qemu", isolation_, {.own_kernel = true, .frees_ram_when_paused = true}};
  }

  Task<std::string> fingerprint() override {
    const auto engine = co_await find_engine();
    co_return fmt::format("{}; layout {}; {}; cpu {} {}", engine.version, qemu::layout_version, to_string(isolation_),
                          qemu::cpu_model(isolation_), kernel_.describe());
  }

  Task<bool> can_restore(std::string platform) override {
    co_return qemu::can_restore(platform, co_await fingerprint());
  }

  bool runs_in_ram_file() const override { return true; }

  Task<> boot(Plan plan) override {
    const auto initramfs = co_await kernel_.initramfs(cache_);
    const auto vmlinux = kernel_.vmlinux();
    const auto engine = co_await find_engine();
    const auto invocation = co_await offload([&] {
      make_blank_file(plan.files.ram(), plan.ram);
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
      if (is_template) make_blank_file(plan.files.ram(), plan.ram);
      return read_file(source.device_state());
    });

    // The state travels over a socket: later versions of QEMU refuse the descriptor of a file.
    auto [ours, theirs] = make_socket_pair();
    launch(qemu::to_restore(plan, engine), plan, {{qemu::incoming_state, theirs.get()}});
    theirs.close();
    // Meanwhile, since QEMU takes about as long to start, and leaves the RAM alone until it has the state.
    if (is_template) co_await offload([&] { fill_sparse(source.ram(), plan.files.ram()); });
    FdStream incoming(std::move(ours));
    co_await within(60s, "restoring the machine", load(plan, state, incoming));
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
    co_return qemu::Engine{isolation_, co_await version_.of(require_program("qemu-system-x86_64"))};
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

  static Task<> load(const Plan& plan, std::string_view state, FdStream& incoming) {
    Qmp qmp(control_path(plan.files));
    co_await qmp.prepare_migration();
    if (plan.on_vmm_ready) plan.on_vmm_ready();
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
  GuestKernel kernel_;
  const image::ImageStore& cache_;
  Supervisor supervisor_;
  ProgramVersion version_;
};

}  // namespace

std::unique_ptr<Backend> make_qemu_backend(Isolation isolation, const image::ImageStore& images,
                                           const image::ImageStore& cache) {
  return std::make_unique<QemuBackend>(isolation, images, cache);
}

}  // namespace roost::machine
