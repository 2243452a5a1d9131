#include "machine/capacity.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace roost::machine {
namespace {

/// Work goes on only with this much to spare, or it would be paused again at once.
constexpr Bytes disk_margin = mebibytes(64);
constexpr Bytes ballast_size = mebibytes(16);

Bytes host_memory(std::string_view key) {
  return {keyed_count(read_file("/proc/meminfo"), key).value_or(0) << 10};
}

Bytes default_ram_limit() {
  const auto total = host_memory("MemTotal:");
  return total - std::max(mebibytes(384), Bytes{total.count / 8});
}

/// Linux lets up to a fifth of its RAM be unwritten data.
Bytes disk_to_pause(Bytes ram, Bytes ram_file) {
  return std::max(Bytes{}, ram - ram_file) + Bytes{ram.count / 5};
}

Bytes disk_to_pause(const Machine& machine) {
  return disk_to_pause(machine.record().spec.ram, allocated_size(machine.files().ram()));
}

}  // namespace

bool is_lack_of_room(const Error& error) {
  return error.kind() == ErrorKind::busy || error.kind() == ErrorKind::no_space;
}

Capacity::Capacity(const MachineMap& machines, const Policy& policy, fs::path folder)
    : machines_(machines),
      policy_(policy),
      folder_(std::move(folder)),
      ram_limit_(policy.ram_limit > Bytes{} ? policy.ram_limit : default_ram_limit()) {}

Task<> Capacity::admit(const Machine& machine, Clock::time_point deadline) {
  const auto ram = machine.record().spec.ram;
  while (true) {
    require_disk(machine);
    if (machine.takes_ram() || (ram_in_use() + ram <= ram_limit_ && !is_ram_short())) co_return;

    if (const auto idle = idlest()) {
      co_await idle->sleep(SleepCause::host_ram);
    } else if (Clock::now() < deadline) {
      co_await sleep_for(100ms);
    } else {
      fail(ErrorKind::busy,
           "the host is short of RAM: this machine needs {}, busy machines take {} of the limit of {}, and the host "
           "has {} available; wait for one to finish, stop one, or raise ram_limit",
           to_string(ram), to_string(ram_in_use()), to_string(ram_limit_), to_string(host_memory("MemAvailable:")));
    }
  }
}

void Capacity::require_room(const Spec& spec) const {
  if (spec.ram > ram_limit_) {
    fail(ErrorKind::invalid, "a machine with {} of RAM can never run here, where all together may take {} (ram_limit)",
         to_string(spec.ram), to_string(ram_limit_));
  }
  require_spare_disk(disk_to_pause(spec.ram, {}));
}

bool Capacity::has_room_for(Bytes ram, int count) const {
  const Bytes total{ram.count * count};
  return ram_in_use() + total <= ram_limit_ && !is_ram_short() &&
         spare_disk() >= disk_to_pause(total, {}) + disk_margin;
}

void Capacity::require_disk(const Machine& machine) const {
  require_spare_disk(machine.may_write() ? Bytes{} : disk_to_pause(machine));
}

void Capacity::require_spare_disk(Bytes extra) const {
  const auto needed = disk_needed() + extra + disk_margin;
  if (const auto available = free_space(folder_); available < needed) {
    fail(ErrorKind::no_space,
         "the host's disk is nearly full: it has {} free, and Roost needs {} for its database and its machines' RAM; "
         "free some space, or remove a machine, and work goes on",
         to_string(available), to_string(needed));
  }
}

Bytes Capacity::spare_disk() const {
  return free_space(folder_) - disk_needed();
}

bool Capacity::is_ram_short() {
  return host_memory("MemAvailable:") < mebibytes(192);
}

std::shared_ptr<Machine> Capacity::idlest() const {
  std::shared_ptr<Machine> best;
  for (const auto& [id, machine] : machines_) {
    if (machine->takes_ram() && machine->is_idle() && (!best || machine->last_used() < best->last_used()))
      best = machine;
  }
  return best;
}

void Capacity::keep_ballast(bool wanted) {
  if (has_ballast_ == wanted || (wanted && spare_disk() < disk_margin)) return;
  has_ballast_ = wanted;
  const auto file = folder_ / "ballast";
  if (wanted) {
    ::fallocate(Fd::open(file, O_WRONLY | O_CREAT).get(), 0, 0, ballast_size.count);
  } else {
    ::unlink(file.c_str());
  }
}

void Capacity::drop_ballast_if_full(const fs::path& folder) {
  if (fs::exists(folder) && free_space(folder) < ballast_size) ::unlink((folder / "ballast").c_str());
}

CapacityReport Capacity::report() const {
  return {ram_limit_, ram_in_use(), free_space(folder_), disk_needed()};
}

Bytes Capacity::ram_in_use() const {
  Bytes total;
  for (const auto& [id, machine] : machines_) {
    if (machine->takes_ram()) total += machine->record().spec.ram;
  }
  return total;
}

Bytes Capacity::disk_needed() const {
  auto total = policy_.disk_reserve;
  for (const auto& [id, machine] : machines_) {
    if (machine->may_write()) total += disk_to_pause(*machine);
  }
  return total;
}

}  // namespace roost::machine
