#include "machine/backend/firecracker/firecracker.hpp"

#include <unistd.h>

#include "machine/backend/firecracker/driver.hpp"
#include "machine/backend/firecracker/jail.hpp"
#include "machine/backend/supervisor.hpp"
#include "machine/backend/vmm.hpp"

namespace roost::machine {
namespace {

using firecracker::Driver;
using firecracker::Share;
namespace name = firecracker::name;

constexpr Duration patience = 120s;

/// Before it, a vsock connection that was made just after a restore could break.
constexpr std::pair oldest_version{1, 16};
constexpr std::string_view release = "v1.16.1";

/// A second name for the RAM file of a template or a checkpoint, which may be removed while the machine runs from it.
/// While it exists, the machine's own RAM file is blank.
fs::path borrowed_ram(const Files& files) {
  return files.folder / "ram.borrowed";
}

fs::path empty_drive(const Files& files) {
  return files.folder / "empty-drive";
}

Driver driver_of(const Files& files) {
  return {firecracker::root_of(files), [files] { return Supervisor::is_alive(files); }};
}

void require_recent(const std::string& banner) {
  if (!is_at_least(banner, oldest_version)) {
    fail(ErrorKind::unavailable, "Roost needs Firecracker {}.{} or later, and this is '{}'", oldest_version.first,
         oldest_version.second, printable(banner, 80));
  }
}

/// Lays out the machine's RAM and state for a start from `source`, and gives the file to map.
fs::path prepare_restore(const Plan& plan, const Files& source) {
  const auto& own = plan.files;
  if (std::cmp_not_equal(fs::file_size(source.ram()), plan.ram.count)) {
    fail(ErrorKind::internal, "the RAM file has the wrong size");
  }
  if (source.folder == own.folder) return own.ram();
  make_blank_file(own.device_state(), {});
  if (::link(source.ram().c_str(), borrowed_ram(own).c_str()) < 0) {
    copy_sparse(source.ram(), own.ram());
    return own.ram();
  }
  make_blank_file(own.ram(), plan.ram);
  return borrowed_ram(own);
}

class FirecrackerBackend final : public Backend {
 public:
  FirecrackerBackend(const image::ImageStore& images, const image::ImageStore& cache)
      : kernel_(images), cache_(cache) {}

  BackendInfo info() const override {
    return {"firecracker",
            Isolation::kvm,
            {.own_kernel = true, .frees_ram_when_paused = true, .checkpoint_resets_connections = true}};
  }

  Task<std::string> fingerprint() override {
    const auto program = require_firecracker_program("firecracker");
    std::string version;
    try {
      version = co_await version_.of(program);
    } catch (const Error& error) {
      fail(ErrorKind::unavailable, "{} does not run: {}", program.string(), error.what());
    }
    require_recent(version);
    co_return fmt::format("{}; layout {}; {}", version, firecracker::layout_version, kernel_.describe());
  }

  Task<> boot(Plan plan) override {
    const auto initramfs = co_await kernel_.initramfs(cache_);
    const std::vector<Share> shares{{kernel_.vmlinux(), name::kernel}, {initramfs, name::initramfs}};
    co_await offload([&] {
      make_blank_file(plan.files.ram(), plan.ram);
      make_blank_file(plan.files.device_state(), {});
    });
    co_await launch(plan, shares, empty_drive_size);
    co_await ask(plan.files, "booting the machine", driver_of(plan.files), [&](auto& vm) { return vm.boot(plan); });
  }

  Task<> restore(Plan plan, Files source) override {
    const auto ram = co_await offload([&] { return prepare_restore(plan, source); });
    const std::vector<Share> shares{{ram, name::source_ram}, {source.device_state(), name::source_state}};
    // The guest reads a drive's size only when it boots, and what it can write ends with the file.
    co_await launch(plan, shares, mebibytes(1));
    co_await ask(plan.files, "restoring the machine", driver_of(plan.files), std::mem_fn(&Driver::load_and_resume));
  }

  Task<> save(Files files) override {
    co_await within(patience, "saving the machine", dump(files));
    co_await destroy(files);
  }

  Task<> hold_still(Files files, fs::path state, Task<> meanwhile) override {
    const auto driver = driver_of(files);
    const auto copy = [&]() -> Task<> {
      co_await within(patience, "saving the machine", dump(files));
      co_await std::move(meanwhile);
      co_await offload([&] { copy_sparse(files.device_state(), state); });
    };
    co_await finally(copy(), within(patience, "letting the machine go on", driver.resume()));
  }

  Task<std::unique_ptr<ByteStream>> connect(Files files) override {
    const auto driver = driver_of(files);
    co_return co_await driver.connect();
  }

  bool is_alive(const Files& files) const override { return Supervisor::is_alive(files); }

  Task<> destroy(Files files) override {
    co_await supervisor_.end(files, 0s);
    co_await offload([&] {
      for (const auto& left : {firecracker::root_of(files), borrowed_ram(files), empty_drive(files)}) remove_tree(left);
    });
  }

 private:
  Task<> launch(const Plan& plan, std::vector<Share> shares, Bytes empty_size) {
    shares.push_back({plan.files.ram(), name::ram, true});
    shares.push_back({plan.files.device_state(), name::state, true});
    for (const auto& drive : drives_of(plan)) {
      shares.push_back({drive.file.value_or(empty_drive(plan.files)), name::drive(drive.slot), drive.writable});
    }
    auto program = co_await offload([&] {
      make_blank_file(empty_drive(plan.files), empty_size);
      return firecracker::make_jail(plan, shares);
    });
    supervisor_.launch(plan.files, std::move(program), firecracker::process_lock);
    co_await ask(plan.files, "starting Firecracker", driver_of(plan.files), std::mem_fn(&Driver::until_listening));
    // It is mounted by now, and a file of that size would alarm whoever copies the home.
    ::unlink(empty_drive(plan.files).c_str());
    if (plan.on_vmm_ready) plan.on_vmm_ready();
  }

  /// The jailer and Firecracker tell of their own failures on the console.
  static Task<> ask(Files files, std::string what, Driver driver, std::function<Task<>(const Driver&)> action) {
    try {
      co_await within(patience, what, action(driver));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::no_space || error.kind() == ErrorKind::invalid) throw;
      fail(ErrorKind::unavailable, "{}{}", error.what(), last_words(files));
    }
  }

  /// Leaves the VM paused, and all of its RAM in its own file.
  static Task<> dump(Files files) {
    const auto driver = driver_of(files);
    co_await driver.pause();
    co_await offload([&] {
      if (!fs::exists(borrowed_ram(files))) return;
      fill_sparse(borrowed_ram(files), files.ram());
      fs::remove(borrowed_ram(files));
    });
    co_await driver.write_snapshot();
    // A page that the guest gave back is written as zeros.
    co_await offload([&] { dig_holes(files.ram()); });
  }

  GuestKernel kernel_;
  const image::ImageStore& cache_;
  Supervisor supervisor_;
  ProgramVersion version_;
};

}  // namespace

std::unique_ptr<Backend> make_firecracker_backend(const image::ImageStore& images, const image::ImageStore& cache) {
  return std::make_unique<FirecrackerBackend>(images, cache);
}

fs::path require_firecracker_program(std::string_view name) {
  if (auto path = find_program(name)) return *path;
  fail(ErrorKind::unavailable, "the program {} is not on the PATH; `roost doctor` says how to install it", name);
}

std::vector<std::string> firecracker_install_commands() {
  std::vector commands{fmt::format(
      "curl -fsSL https://github.com/firecracker-microvm/firecracker/releases/download/{0}/firecracker-{0}-x86_64.tgz"
      " | tar -xz",
      release)};
  for (const char* program : {"firecracker", "jailer"}) {
    commands.push_back(
        fmt::format("sudo install release-{0}-x86_64/{1}-{0}-x86_64 /usr/local/bin/{1}", release, program));
  }
  return commands;
}

}  // namespace roost::machine
