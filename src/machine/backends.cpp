#include "machine/backends.hpp"

#include <unistd.h>

#include "base/process.hpp"
#include "image/debian.hpp"
#include "machine/backend/container/container.hpp"
#include "machine/backend/firecracker/firecracker.hpp"
#include "machine/backend/qemu/qemu.hpp"
#include "machine/launcher.hpp"

namespace roost::machine {
namespace {

Task<> try_boot(Backend& backend, Plan plan, Duration patience, KvmVerdict& verdict) {
  co_await backend.boot(plan);
  try {
    co_await reach(backend, plan.files, BootId::generate(), patience);
    verdict = {true, "a kernel booted on it"};
  } catch (const Error&) {
    // A VMM that exits may have been stopped by something else than KVM, which the user can mend: that is not kept.
    if (!backend.is_alive(plan.files)) throw;
    verdict = {false, fmt::format("/dev/kvm opens, but a kernel did not boot on it in {}", to_string(patience))};
  }
}

Task<> run_probe(Backend& backend, Plan plan, Duration patience, fs::path result) {
  KvmVerdict verdict;
  co_await finally(try_boot(backend, plan, patience, verdict), backend.destroy(plan.files));
  co_await offload([&] {
    fs::remove(plan.files.ram());
    write_file(result, encode(verdict));
  });
}

Task<KvmVerdict> probe(Backend& backend, Duration patience, const image::ImageStore& images,
                       const image::ImageStore& cache) {
  const auto base = images.path(images.find_image(image::default_image).value().root);
  try {
    const auto inputs = fmt::format("{}; user {}; within {}; boot {}", co_await backend.fingerprint(), ::geteuid(),
                                    to_string(patience), read_file("/proc/sys/kernel/random/boot_id"));
    const auto made = co_await cache.make("kvm", inputs, [&](const fs::path& folder) {
      const Plan plan{"probe", {folder}, 1, mebibytes(256), base, {}, true};
      return run_probe(backend, plan, patience, folder / "verdict.json");
    });
    co_return decode<KvmVerdict>(read_file(made / "verdict.json"));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    co_return KvmVerdict{false, fmt::format("/dev/kvm opens, but {}", error.what())};
  }
}

bool is_installed(const std::string& backend) {
  return find_program(backend == "qemu" ? "qemu-system-x86_64" : backend).has_value();
}

IsolationReport choose_qemu(BackendChoice choice, const KvmSupport& kvm) {
  if (!kvm.qemu.works) {
    return {{"qemu"},
            fmt::format("Machines are emulated virtual machines, about 10 times slower than native, because KVM does "
                        "not work here: {}.",
                        kvm.qemu.reason)};
  }
  IsolationReport report{{"qemu"},
                         fmt::format("Machines are virtual machines on KVM, which works here: {}.", kvm.qemu.reason)};
  if (choice != BackendChoice::automatic) return report;
  report.reason += " QEMU runs them, since Firecracker " +
                   (kvm.firecracker ? fmt::format("cannot: {}.", kvm.firecracker->reason) : "is not installed.");
  report.install = firecracker_install_commands();
  return report;
}

}  // namespace

BackendChoice parse_backend(std::string_view text) {
  if (text == "auto") return BackendChoice::automatic;
  if (text == "firecracker") return BackendChoice::firecracker;
  if (text == "qemu") return BackendChoice::qemu;
  if (text == "container") return BackendChoice::container;
  fail(ErrorKind::invalid, "'{}' is not a backend; choose auto, firecracker, qemu or container", printable(text, 40));
}

Task<KvmSupport> probe_kvm(BackendChoice choice, Duration patience, const image::ImageStore& images,
                           const image::ImageStore& cache) {
  if (::access("/dev/kvm", F_OK) < 0) co_return KvmSupport{{false, "this host has no /dev/kvm"}};
  if (::access("/dev/kvm", R_OK | W_OK) < 0) {
    co_return KvmSupport{
        {false, "this user may not open /dev/kvm; `sudo usermod -aG kvm $USER` and a new login allow it"}};
  }
  KvmSupport support{{false, "QEMU is not installed"}};
  const bool has_qemu = is_installed("qemu");
  if (has_qemu)
    support.qemu = co_await probe(*make_qemu_backend(Isolation::kvm, images, cache), patience, images, cache);

  if (choice != BackendChoice::container && is_installed("firecracker") && (support.qemu.works || !has_qemu)) {
    support.firecracker = co_await probe(*make_firecracker_backend(images, cache), patience, images, cache);
  }
  co_return support;
}

IsolationReport choose_backend(BackendChoice choice, const KvmSupport& kvm) {
  if (choice == BackendChoice::container) {
    return {{"container"},
            "Machines are containers, as was asked for. They run at native speed, but share this host's kernel, which "
            "is a weaker boundary than a virtual machine."};
  }
  if (choice != BackendChoice::qemu && kvm.has_firecracker()) {
    return {{"firecracker"}, "Machines are Firecracker's virtual machines, on KVM: a kernel booted in one."};
  }
  if (choice != BackendChoice::firecracker) return choose_qemu(choice, kvm);
  if (kvm.firecracker) fail(ErrorKind::unavailable, "Firecracker cannot run here: {}", kvm.firecracker->reason);
  if (!kvm.works()) {
    fail(ErrorKind::unavailable, "Firecracker needs KVM, which does not work here: {}; choose auto, qemu or container",
         kvm.qemu.reason);
  }
  fail(ErrorKind::unavailable, "the program firecracker is not on the PATH; install it with: {}",
       join(firecracker_install_commands(), " && "));
}

Backends::Backends(BackendChoice choice, const KvmSupport& kvm, const image::ImageStore& images,
                   const image::ImageStore& cache, bool runs_machines)
    : chosen_(choose_backend(choice, kvm)), has_firecracker_(kvm.has_firecracker()) {
  backends_["firecracker"] = make_firecracker_backend(images, cache);
  backends_["qemu"] = make_qemu_backend(kvm.qemu.works ? Isolation::kvm : Isolation::emulation, images, cache);
  backends_["container"] = make_container_backend(cache);
  static_cast<BackendInfo&>(chosen_) = named(chosen_.backend).info();

  if (choice == BackendChoice::container && runs_machines) {
    require_container_support();
    return;
  }
  if (!runs_machines) return;
  require_program("bwrap");
  if (chosen_.backend == "qemu") require_program("qemu-system-x86_64");
}

std::string Backends::for_start(const std::string& name, bool from_checkpoint) const {
  const bool vm_is_chosen = chosen_.capabilities.own_kernel;
  if (name == "container" || name == chosen_.backend) return name;
  const bool works = is_installed(name) && (name != "firecracker" || has_firecracker_);
  if ((from_checkpoint || !vm_is_chosen) && works) return name;
  return vm_is_chosen ? chosen_.backend : "qemu";
}

Backend& Backends::named(const std::string& name) const {
  const auto found = backends_.find(name);
  if (found == backends_.end()) fail(ErrorKind::unavailable, "a machine needs the unknown backend '{}'", name);
  return *found->second;
}

}  // namespace roost::machine
