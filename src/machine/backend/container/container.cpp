#include "machine/backend/container/container.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "image/initramfs.hpp"
#include "machine/backend/container/oci_config.hpp"
#include "machine/backend/supervisor.hpp"

namespace roost::machine {
namespace {

constexpr int channel_socket = 3;
constexpr int process_lock = 4;

fs::path bundle(const Files& files) {
  return files.folder / "runc";
}

/// runc names a container's cgroups after it, and the folder after the machine.
Arguments runc(const Files& files, const Arguments& command) {
  Arguments argv{require_program("runc"), "--root", bundle(files) / "state"};
  argv.insert(argv.end(), command.begin(), command.end());
  argv.push_back(files.folder.filename());
  return argv;
}

class ContainerBackend final : public Backend {
 public:
  explicit ContainerBackend(const image::ImageStore& cache) : cache_(cache) {}

  BackendInfo info() const override { return {"container", Isolation::container, {.needs_root = true}}; }
  Task<std::string> fingerprint() override { co_return "container"; }

  Task<> boot(Plan plan) override {
    require_container_support();
    const auto root = co_await image::make_container_root(cache_);
    std::vector<LoopDevice> drives;
    co_await offload([&] {
      drives.push_back(LoopDevice::attach(plan.base, false));
      drives.push_back(LoopDevice::attach(plan.files.disk(), true));
      for (const auto& volume : plan.volumes) drives.push_back(LoopDevice::attach(volume, false));
      if (plan.has_memory) drives.push_back(LoopDevice::attach(plan.files.memory(), true));
      fs::create_directory(bundle(plan.files));
      write_file(bundle(plan.files) / "config.json", json_text(oci_config(plan, root, drives)));
    });

    // A listening socket rather than a pair, so that the next server can connect too.
    const auto channel = listen_unix(plan.files.channel());
    const auto inherited = std::to_string(2 + drives.size());
    Program program{.argv = runc(plan.files, {"run", "--bundle", bundle(plan.files), "--preserve-fds", inherited}),
                    .descriptors = {{channel_socket, channel.get()}},
                    .detached = true};
    int number = process_lock;
    for (const auto& drive : drives) program.descriptors[++number] = drive.handle.get();
    supervisor_.launch(plan.files, std::move(program), process_lock);
  }

  Task<> restore(Plan /*plan*/, Files /*source*/) override {
    fail(ErrorKind::internal, "a container has no snapshots");
  }
  Task<> hold_still(Files /*files*/, fs::path /*state*/, Task<> /*meanwhile*/) override {
    fail(ErrorKind::internal, "a container has no snapshots");
  }
  Task<> save(Files /*files*/) override { fail(ErrorKind::internal, "a container has no snapshots"); }

  Task<std::unique_ptr<ByteStream>> connect(Files files) override {
    co_return std::make_unique<FdStream>(connect_unix(files.channel()));
  }

  bool is_alive(const Files& files) const override { return Supervisor::is_alive(files); }

  Task<> destroy(Files files) override {
    if (!fs::exists(bundle(files))) co_return;
    // Init has a session of its own, so only runc can end it. A container that is still being made needs another try.
    for (int tries = 0; tries == 0 || (tries < 5 && is_alive(files)); ++tries) {
      if (tries > 0) co_await sleep_for(tries * 20ms);
      try {
        co_await offload([&] { run_program({.argv = runc(files, {"delete", "--force"})}); });
      } catch (const Error& error) {
        if (tries > 0) log::warn("{}", error.what());
      }
    }
    co_await supervisor_.end(files, 2s);
    co_await offload([&] { remove_tree(bundle(files)); });
  }

 private:
  const image::ImageStore& cache_;
  Supervisor supervisor_;
};

}  // namespace

std::unique_ptr<Backend> make_container_backend(const image::ImageStore& cache) {
  return std::make_unique<ContainerBackend>(cache);
}

void require_container_support() {
  if (::geteuid() != 0) {
    fail(ErrorKind::forbidden, "the container backend needs root; run the server as root, or use --backend qemu");
  }
  require_program("runc");
}

}  // namespace roost::machine
