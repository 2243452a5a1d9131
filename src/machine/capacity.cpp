#include "machine/capacity.hpp"

#include "machine/machine.hpp"

namespace roost::machine {
namespace {

/// Linux lets up to a fifth of its RAM be unwritten data.
Bytes disk_to_pause(Bytes ram, Bytes ram_file) {
  return std::max(Bytes{}, ram - ram_file) + Bytes{ram.count / 5};
}

Bytes disk_to_pause(const Machine& machine, const Host& host) {
  const auto& record = machine.record();
  return disk_to_pause(record.spec.ram, host.size_of(record.id.str(), Part::ram).value_or(Bytes{}));
}

}  // namespace

bool is_lack_of_room(const Error& error) {
  return error.kind() == ErrorKind::busy || error.kind() == ErrorKind::no_space;
}

void Capacity::track(const std::shared_ptr<Machine>& machine) {
  if (machine->occupies(host_)) awake_.emplace(machine->record().id, machine);
}

const MachineMap& Capacity::awake() const {
  std::erase_if(awake_, [this](const auto& entry) { return !entry.second->occupies(host_); });
  return awake_;
}

Task<> Capacity::admit(const Machine& machine, Clock::time_point deadline) {
  const auto ram = machine.record().spec.ram;
  while (true) {
    require_disk(machine);
    if (machine.occupies(host_) || (ram_in_use() + ram <= host_.ram_limit() && !is_ram_short())) co_return;

    if (const auto idle = idlest()) {
      co_await idle->sleep(SleepCause::host_ram);
    } else if (Clock::now() < deadline) {
      co_await sleep_for(100ms);
    } else {
      fail(ErrorKind::busy,
           "the host is short of RAM: this machine needs {}, busy machines take {} of the limit of {}, and the host "
           "has {} available; wait for one to finish, stop one, or raise ram_limit",
           to_string(ram), to_string(ram_in_use()), to_string(host_.ram_limit()), to_string(host_.ram_available()));
    }
  }
}

bool Capacity::could_admit(const Machine& machine) const {
  if (machine.occupies(host_)) return true;
  auto needed = machine.record().spec.ram;
  for (const auto& [id, other] : awake()) {
    if (!other->is_idle()) needed += other->record().spec.ram;
  }
  return needed <= host_.ram_limit() && (!is_ram_short() || idlest()) &&
         spare_disk() >= disk_to_pause(machine, host_) + disk_margin;
}

double Capacity::load_with(const Machine& machine) const {
  const auto used = ram_in_use() + machine.record().spec.ram;
  return static_cast<double>(used.count) / static_cast<double>(std::max<std::int64_t>(host_.ram_limit().count, 1));
}

void Capacity::require_room(const Spec& spec) const {
  if (spec.ram > host_.ram_limit()) {
    fail(ErrorKind::invalid, "a machine with {} of RAM can never run here, where all together may take {} (ram_limit)",
         to_string(spec.ram), to_string(host_.ram_limit()));
  }
  require_spare_disk(disk_to_pause(spec.ram, {}));
}

bool Capacity::has_room_for(Bytes ram, int count) const {
  const Bytes total{ram.count * count};
  return ram_in_use() + total <= host_.ram_limit() && !is_ram_short() &&
         spare_disk() >= disk_to_pause(total, {}) + disk_margin;
}

void Capacity::require_disk(const Machine& machine) const {
  require_spare_disk(machine.may_write() ? Bytes{} : disk_to_pause(machine, host_));
}

void Capacity::require_spare_disk(Bytes extra) const {
  const auto needed = disk_needed() + extra + disk_margin;
  if (const auto available = host_.disk_free(); available < needed) {
    fail(ErrorKind::no_space,
         "the host's disk is nearly full: it has {} free, and Roost needs {} for its database and its machines' RAM; "
         "free some space, or remove a machine, and work goes on",
         to_string(available), to_string(needed));
  }
}

Bytes Capacity::spare_disk() const {
  return host_.disk_free() - disk_needed();
}

bool Capacity::is_ram_short() const {
  return host_.ram_available() < mebibytes(192);
}

std::shared_ptr<Machine> Capacity::idlest() const {
  std::shared_ptr<Machine> best;
  for (const auto& [id, machine] : awake()) {
    if (machine->is_idle() && (!best || machine->last_used() < best->last_used())) best = machine;
  }
  return best;
}

CapacityReport Capacity::report() const {
  return {host_.ram_limit(), ram_in_use(), host_.disk_free(), disk_needed()};
}

Bytes Capacity::ram_in_use() const {
  Bytes total;
  for (const auto& [id, machine] : awake()) total += machine->record().spec.ram;
  return total;
}

Bytes Capacity::disk_needed() const {
  auto total = policy_.disk_reserve;
  for (const auto& [id, machine] : awake()) {
    if (machine->may_write()) total += disk_to_pause(*machine, host_);
  }
  return total;
}

}  // namespace roost::machine
