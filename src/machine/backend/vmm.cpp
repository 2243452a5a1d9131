#include "machine/backend/vmm.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/process.hpp"
#include "image/initramfs.hpp"
#include "wire/messages.hpp"

namespace roost::machine {
namespace {

std::string host_cpu() {
  std::string buffer(2048, '\0');
  buffer.resize(read_some(Fd::open("/proc/cpuinfo", O_RDONLY).get(), buffer));
  std::vector<std::string> facts;
  for (const auto& line : split(buffer, '\n')) {
    if (line.starts_with("model") && facts.size() < 2) facts.emplace_back(trim(line.substr(line.find(':') + 1)));
  }
  return join(facts, " ");
}

}  // namespace

std::vector<Drive> drives_of(const Plan& plan) {
  std::vector<Drive> drives{{wire::base_drive, plan.base}};
  drives.push_back({wire::disk_drive, plan.is_blank ? std::nullopt : std::optional(plan.files.disk()), true});
  for (int index = 0; index < wire::volume_drives; ++index) {
    drives.push_back({wire::first_volume_drive + index,
                      index < std::ssize(plan.volumes) ? std::optional(plan.volumes[index]) : std::nullopt});
  }
  drives.push_back({wire::memory_drive, plan.has_memory ? std::optional(plan.files.memory()) : std::nullopt, true});
  return drives;
}

void give_to_vmm(const fs::path& path) {
  check(::chown(path.c_str(), vmm_id, vmm_id), "give {} to the VMM's user", path.string());
}

const image::Kernel& GuestKernel::find() {
  if (!kernel_) kernel_ = images_.find_kernel();
  if (!kernel_) fail(ErrorKind::unavailable, "there is no kernel yet; `roost image bootstrap` fetches one");
  return *kernel_;
}

Task<fs::path> GuestKernel::initramfs(const image::ImageStore& cache) {
  return image::make_initramfs(cache, images_.path(find().modules));
}

std::string GuestKernel::describe() {
  static const auto cpu = host_cpu();
  return fmt::format("on {}; kernel {}", cpu, find().vmlinux.sha256);
}

bool is_at_least(std::string_view banner, std::pair<std::int64_t, std::int64_t> wanted) {
  const auto parts = split(banner, '.');
  if (parts.size() < 2) return false;
  const auto major = parse_count(parts[0].substr(parts[0].find_last_of(" v") + 1));
  const auto minor = parse_count(parts[1]);
  return major && minor && std::pair(*major, *minor) >= wanted;
}

Task<std::string> ProgramVersion::of(fs::path program) {
  if (const auto changed = fs::last_write_time(program); line_.empty() || changed != changed_) {
    const auto banner = co_await offload([&] { return run_program({.argv = {program, "--version"}}); });
    line_ = banner.substr(0, banner.find('\n'));
    changed_ = changed;
  }
  co_return line_;
}

}  // namespace roost::machine
