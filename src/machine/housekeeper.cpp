#include "machine/housekeeper.hpp"

#include "base/log.hpp"

namespace roost::machine {
namespace {

constexpr std::size_t sleepers_at_a_time = 1000;
constexpr int most_storing = 4;

}  // namespace

Task<> Housekeeper::run() {
  return finally(keep_looking(), tasks_.close());
}

Task<> Housekeeper::keep_looking() {
  while (true) {
    bool is_urgent = machines_.size() > sleepers_at_a_time;
    try {
      std::erase_if(resting_until_, [time = Clock::now()](const auto& entry) { return entry.second <= time; });
      hosts_.local().keep_ballast(hosts_.local().capacity().spare_disk() >= Bytes{});
      for (auto* host : hosts_.all()) {
        // A container can fill a gigabyte of disk in a second.
        is_urgent = is_urgent || !host->capacity().awake().empty();
        look_at(*host);
      }
      look_at_next_sleepers();
    } catch (const Error& error) {
      log::warn("{}", error.what());
    }
    co_await sleep_for(is_urgent ? 100ms : 500ms);
  }
}

void Housekeeper::look_at(Host& host) {
  if (host.standing() >= Standing::silent) return;
  const auto& capacity = host.capacity();
  const bool disk_is_short = capacity.spare_disk() < Bytes{};
  const auto crowding = capacity.is_ram_short() ? capacity.idlest() : nullptr;
  for (const auto& [id, machine] : capacity.awake()) {
    if (host.is_local()) trim_console(hosts_.local().crew()->files_of(id.str()));
    if (under_way_.contains(id)) continue;
    begin(machine,
          machine == crowding ? machine->sleep(SleepCause::host_ram) : chore_for_awake(*machine, disk_is_short));
  }
}

void Housekeeper::look_at_next_sleepers() {
  for (auto left = std::min(machines_.size(), sleepers_at_a_time); left > 0 && !machines_.empty(); --left) {
    const auto next = machines_.upper_bound(last_seen_);
    const auto machine = (next != machines_.end() ? next : machines_.begin())->second;
    last_seen_ = machine->record().id;
    if (machine->record().state == State::removed) {
      if (machine->is_idle()) forget_(*machine);
    } else if (!under_way_.contains(last_seen_) && machine->host().standing() != Standing::silent) {
      begin(machine, chore_for_sleeper(*machine));
    }
  }
}

bool Housekeeper::has_expired(const Machine& machine) const {
  const auto& record = machine.record();
  return record.expires_at && *record.expires_at <= now() && !machine.waits_for_budget();
}

bool Housekeeper::is_due(const Machine& machine) const {
  return !resting_until_.contains(machine.record().id);
}

std::optional<Task<>> Housekeeper::chore_for_awake(Machine& machine, bool disk_is_short) {
  if (machine.record().state != State::running) return std::nullopt;
  if (has_expired(machine)) return machine.remove("its lifetime ended");
  if (disk_is_short) return machine.sleep(SleepCause::host_disk);
  return is_due(machine) ? std::optional(pause_if_idle(machine)) : std::nullopt;
}

std::optional<Task<>> Housekeeper::chore_for_sleeper(Machine& machine) {
  const auto& record = machine.record();
  if (has_expired(machine)) return machine.remove("its lifetime ended");
  if (!is_due(machine)) return std::nullopt;
  const auto has_rested = [&](Duration time) { return time > 0s && now() - record.changed_at >= time; };
  if (record.state == State::paused && has_rested(policy_.idle_stop))
    return machine.stop_if_paused(fmt::format("it was paused for {}", to_string(policy_.idle_stop)));

  if (storing_ >= most_storing || !record.has_own_disk() || machine.may_write()) return std::nullopt;
  if (machine.needs_copy()) return with_store(machine.keep_copy(), record.id);
  if (record.state == State::archived || machine.host().is_lost()) return std::nullopt;
  if (hosts_.is_fleet() && record.worker.empty()) {
    if (!machine.size_of(Part::disk)) return std::nullopt;
    return with_store(machine.archive_if_unused("its home became a fleet's"), record.id);
  }
  if (record.state != State::stopped || !has_rested(policy_.idle_archive)) return std::nullopt;
  return with_store(machine.archive_if_unused(fmt::format("it was stopped for {}", to_string(policy_.idle_archive))),
                    record.id);
}

void Housekeeper::begin(const std::shared_ptr<Machine>& machine, std::optional<Task<>> chore) {
  if (!chore) return;
  under_way_.insert(machine->record().id);
  tasks_.spawn(perform(machine, std::move(*chore)));
}

Task<> Housekeeper::pause_if_idle(Machine& machine) {
  bool measured = true;
  try {
    measured = co_await machine.sample_load();
  } catch (const Error& error) {
    // One that cannot answer is not working either.
    if (error.kind() == ErrorKind::disconnected) co_return;
  }
  const bool long_enough = policy_.idle_pause > 0s && Clock::now() - machine.last_used() >= policy_.idle_pause;
  if (measured && long_enough && machine.is_idle()) co_await machine.sleep(SleepCause::idle);
}

/// For a chore that needs the object store, which may be down for long. It counts from now, and not from its start.
Task<> Housekeeper::with_store(Task<> chore, MachineId machine) {
  ++storing_;
  const auto run = [](Housekeeper& self, Task<> work, MachineId id) -> Task<> {
    const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) { --self.storing_; });
    self.resting_until_[id] = Clock::now() + 1min;
    co_await std::move(work);
    self.resting_until_.erase(id);
  };
  return run(*this, std::move(chore), std::move(machine));
}

Task<> Housekeeper::perform(std::shared_ptr<Machine> machine, Task<> chore) {
  const auto id = machine->record().id;
  try {
    co_await std::move(chore);
  } catch (const std::runtime_error& error) {
    if (dynamic_cast<const Error*>(&error) != nullptr) log::warn("machine {}: {}", id, error.what());
  }
  const auto interval = policy_.idle_pause > 0s ? std::clamp<Duration>(policy_.idle_pause / 2, 250ms, 5s) : 5s;
  resting_until_[id] = std::max(resting_until_[id], Clock::now() + interval);
  under_way_.erase(id);
}

}  // namespace roost::machine
