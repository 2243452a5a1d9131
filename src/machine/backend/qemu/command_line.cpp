#include "machine/backend/qemu/command_line.hpp"

#include <x86intrin.h>

#include <thread>

#include "machine/backend/vmm.hpp"

namespace roost::machine::qemu {
namespace {

/// An emulated guest reads the host's own time stamp counter, but is too unsteady to measure its rate. Blocks for 20
/// ms.
std::int64_t measure_tsc_khz() {
  struct Sample {
    Clock::time_point time;
    std::uint64_t ticks = 0;
  };
  const auto sample = [] {
    // The tightest of several, in case we are preempted between the two clocks.
    Sample best;
    for (std::uint64_t tries = 0, tightest = ~0ULL; tries < 20; ++tries) {
      const auto before = __rdtsc();
      const auto time = Clock::now();
      const auto spread = __rdtsc() - before;
      if (spread < tightest) std::tie(tightest, best) = std::pair(spread, Sample{time, before + spread / 2});
    }
    return best;
  };
  const auto first = sample();
  std::this_thread::sleep_for(20ms);
  const auto last = sample();
  return static_cast<std::int64_t>(last.ticks - first.ticks) * 1'000'000 /
         std::chrono::nanoseconds(last.time - first.time).count();
}

std::string kernel_options(Isolation isolation) {
  auto options = fmt::format("{} reboot=t", shared_kernel_options);
  if (isolation == Isolation::kvm) return options;
  static const auto khz = measure_tsc_khz();
  // An emulated CPU does not speculate, and the code that guards against that only has to be translated.
  return options + fmt::format(" tsc_early_khz={} tsc=reliable mitigations=off init_on_alloc=0", khz);
}

void add(Invocation& invocation, std::initializer_list<std::string> arguments) {
  invocation.argv.insert(invocation.argv.end(), arguments);
}

void add_drive(Invocation& invocation, const Drive& drive) {
  auto options = fmt::format("if=none,id=d{},read-only={},discard=unmap,", drive.slot, drive.writable ? "off" : "on");
  if (drive.file) {
    invocation.shares.push_back({*drive.file, fmt::format("/vm/drive{}", drive.slot), drive.writable});
    options += fmt::format("format=raw,file.locking=off,file.filename={}", invocation.shares.back().inside);
  } else {
    options += fmt::format("driver=null-co,size={},read-zeroes=on", empty_drive_size.count);
  }
  add(invocation, {"-drive", options, "-device", fmt::format("virtio-blk-device,drive=d{}", drive.slot)});
}

/// In the fingerprint of a guest that has no balloon, and is otherwise the same.
constexpr std::string_view layout_without_balloon = "; layout 2;";

Invocation common(const Plan& plan, const Engine& engine) {
  const auto mebibytes = plan.ram.count >> 20;
  Invocation qemu{.shares = {{plan.files.ram(), "/vm/ram", true}}};
  add(qemu, {require_program("qemu-system-x86_64"), "-name", "roost-" + plan.name});
  add(qemu, {"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-serial", "stdio"});
  add(qemu, {"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny"});
  // Debian's kernel finds its devices by ACPI, and without the PIT and PIC its sleeps never return.
  add(qemu, {"-M", "microvm,acpi=on,pit=on,pic=on,rtc=on,memory-backend=ram"});
  add(qemu, {"-accel", accelerator(engine)});
  add(qemu, {"-cpu", cpu_model(engine.isolation), "-smp", std::to_string(plan.cpus), "-m", std::to_string(mebibytes)});
  add(qemu, {"-object", fmt::format("memory-backend-file,id=ram,size={}M,mem-path=/vm/ram,share=on", mebibytes)});

  add(qemu, {"-chardev", fmt::format("socket,id=control,fd={},server=on,wait=off", control_socket)});
  add(qemu, {"-mon", "chardev=control,mode=control"});
  add(qemu, {"-chardev", fmt::format("socket,id=channel,fd={},server=on,wait=off", channel_socket)});
  add(qemu, {"-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=channel,name=roost"});

  for (const auto& drive : drives_of(plan)) add_drive(qemu, drive);
  // What the guest frees becomes a hole in the RAM file.
  if (plan.platform.find(layout_without_balloon) == std::string::npos) {
    add(qemu, {"-device", "virtio-balloon-device,free-page-reporting=on"});
  }
  return qemu;
}

}  // namespace

std::string cpu_model(Isolation isolation) {
  // Emulated, `rep movsb` moves one byte at a time, and ERMS would make the guest prefer it.
  return isolation == Isolation::kvm ? "host" : "max,-erms";
}

std::string accelerator(const Engine& engine) {
  if (engine.isolation == Isolation::kvm) return "kvm";
  // Before 8.1 (commit deba78709a), one CPU can keep a translation of code that another has just rewritten. Linux
  // rewrites its own code whenever a feature gains or loses its last user, and panics on the stale breakpoint.
  return fmt::format("tcg,thread={},tb-size=256", is_at_least(engine.version, {8, 1}) ? "multi" : "single");
}

bool can_restore(std::string_view saved, const std::string& current) {
  // The balloon's module made each store fetch the kernel again, so a newer one is no reason to lose the processes.
  const auto older = replace_all(current, fmt::format("; layout {};", layout_version), layout_without_balloon);
  return saved == current || saved.substr(0, saved.rfind("; kernel ")) == older.substr(0, older.rfind("; kernel "));
}

Invocation to_boot(const Plan& plan, const Engine& engine, const fs::path& vmlinux, const fs::path& initramfs) {
  auto qemu = common(plan, engine);
  qemu.shares.insert(qemu.shares.end(), {{vmlinux, "/vm/vmlinux"}, {initramfs, "/vm/initramfs"}});
  add(qemu, {"-kernel", "/vm/vmlinux", "-initrd", "/vm/initramfs", "-append", kernel_options(engine.isolation)});
  return qemu;
}

Invocation to_restore(const Plan& plan, const Engine& engine) {
  auto qemu = common(plan, engine);
  add(qemu, {"-incoming", "defer"});
  return qemu;
}

}  // namespace roost::machine::qemu
