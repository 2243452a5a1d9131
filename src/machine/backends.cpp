#include "machine/backends.hpp"

#include <unistd.h>

#include "base/process.hpp"
#include "image/debian.hpp"
#include "machine/backend/container/container.hpp"
#include "machine/backend/qemu/qemu.hpp"
#include "machine/launcher.hpp"

namespace roost::machine {
namespace {

constexpr Duration probe_patience = 6s;

Task<> try_boot(Backend& backend, Plan plan, KvmVerdict& verdict) {
  co_await backend.boot(plan);
  try {
    co_await reach(backend, plan.files, BootId::generate(), probe_patience);
    verdict = {true, "a kernel booted on it"};
  } catch (const Error&) {
    // A VMM that exits may have been stopped by something else than KVM, which the user can mend: that is not kept.
    if (!backend.is_alive(plan.files)) throw;
    verdict = {false, fmt::format("/dev/kvm opens, but a kernel did not boot on it in {}", to_string(probe_patience))};
  }
}

Task<> run_probe(Backend& backend, Plan plan, fs::path result) {
  KvmVerdict verdict;
  co_await finally(try_boot(backend, plan, verdict), backend.destroy(plan.files));
  co_await offload([&] {
    fs::remove(plan.files.ram());
    write_file(result, encode(verdict));
  });
}

}  // namespace

BackendChoice parse_backend(std::string_view text) {
  if (text == "auto") return BackendChoice::automatic;
  if (text == "firecracker") return BackendChoice::firecracker;
  if (text == "qemu") return BackendChoice::qemu;
  if (text == "container") return BackendChoice::container;
  fail(ErrorKind::invalid, "'{}' is not a backend; choose auto, qemu or container", printable(text, 40));
}

Task<KvmVerdict> probe_kvm(const image::ImageStore& images, const image::ImageStore& cache) {
  if (::access("/dev/kvm", F_OK) < 0) co_return KvmVerdict{false, "this host has no /dev/kvm"};
  if (::access("/dev/kvm", R_OK | W_OK) < 0) {
    co_return KvmVerdict{false,
                         "this user may not open /dev/kvm; `sudo usermod -aG kvm $USER` and a new login allow it"};
  }
  if (!find_program("qemu-system-x86_64")) co_return KvmVerdict{false, "QEMU is not installed"};

  const auto backend = make_qemu_backend(Isolation::kvm, images, cache);
  const auto base = images.path(images.find_image(image::default_image).value().root);
  const auto inputs = fmt::format("{}; user {}; boot {}", co_await backend->fingerprint(), ::geteuid(),
                                  read_file("/proc/sys/kernel/random/boot_id"));
  try {
    const auto made = co_await cache.make("kvm", inputs, [&](const fs::path& folder) {
      return run_probe(*backend, {"probe", {folder}, 1, mebibytes(256), base, {}, true}, folder / "verdict.json");
    });
    co_return decode<KvmVerdict>(read_file(made / "verdict.json"));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    co_return KvmVerdict{false, fmt::format("/dev/kvm opens, but {}", error.what())};
  }
}

Backends::Backends(BackendChoice choice, const KvmVerdict& kvm, const image::ImageStore& images,
                   const image::ImageStore& cache) {
  backends_["qemu"] = make_qemu_backend(kvm.works ? Isolation::kvm : Isolation::emulation, images, cache);
  backends_["container"] = make_container_backend(cache);

  if (choice == BackendChoice::firecracker) {
    fail(ErrorKind::unavailable, "this version of Roost has no Firecracker backend; choose auto, qemu or container");
  }
  if (choice == BackendChoice::container) {
    require_container_support();
    chosen_ = {named("container").info(),
               "Machines are containers, as was asked for. They run at native speed, but share this host's kernel, "
               "which is a weaker boundary than a virtual machine."};
    return;
  }
  for (const char* program : {"qemu-system-x86_64", "bwrap"}) require_program(program);
  chosen_ = {named("qemu").info(),
             kvm.works ? fmt::format("Machines are virtual machines on KVM, which works here: {}.", kvm.reason)
                       : fmt::format("Machines are emulated virtual machines, about 10 times slower than native, "
                                     "because KVM does not work here: {}.",
                                     kvm.reason)};
}

Backend& Backends::named(const std::string& name) const {
  const auto found = backends_.find(name);
  if (found == backends_.end()) fail(ErrorKind::unavailable, "a machine needs the unknown backend '{}'", name);
  return *found->second;
}

}  // namespace roost::machine
