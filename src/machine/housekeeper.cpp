#include "machine/housekeeper.hpp"

#include <unistd.h>

#include "base/log.hpp"

namespace roost::machine {
namespace {

/// A guest can write to its console without end.
void trim_console(const Files& files) {
  if (allocated_size(files.console()) > mebibytes(1)) std::ignore = ::truncate(files.console().c_str(), 0);
}

}  // namespace

Task<> Housekeeper::run() {
  return finally(keep_looking(), tasks_.close());
}

Task<> Housekeeper::keep_looking() {
  while (true) {
    try {
      look_over();
    } catch (const Error& error) {
      log::warn("{}", error.what());
    }
    // A container can fill a gigabyte of disk in a second. With none running, nothing is urgent.
    const bool any_running =
        std::ranges::any_of(machines_, [](const auto& entry) { return entry.second->takes_ram(); });
    co_await sleep_for(any_running ? 100ms : 500ms);
  }
}

void Housekeeper::look_over() {
  const bool disk_is_short = capacity_.spare_disk() < Bytes{};
  capacity_.keep_ballast(!disk_is_short);
  const auto crowding = Capacity::is_ram_short() ? capacity_.idlest() : nullptr;

  std::erase_if(machines_, [](const auto& entry) {
    return entry.second->record().state == State::removed && entry.second->is_idle();
  });
  std::erase_if(chores_,
                [&](const auto& entry) { return !entry.second.under_way && !machines_.contains(entry.first); });

  for (const auto& [id, machine] : machines_) {
    auto& chores = chores_[id];
    if (machine->record().state == State::running) trim_console(machine->files());
    if (chores.under_way) continue;
    auto chore = machine == crowding ? machine->sleep(SleepCause::host_ram)
                                     : chore_for(*machine, disk_is_short, Clock::now() >= chores.next);
    if (!chore) continue;
    chores.under_way = true;
    tasks_.spawn(perform(machine, std::move(*chore)));
  }
}

std::optional<Task<>> Housekeeper::chore_for(Machine& machine, bool disk_is_short, bool is_due) {
  const auto& record = machine.record();
  if (record.state == State::removed) return std::nullopt;
  if (record.expires_at && *record.expires_at <= now() && !machine.waits_for_budget())
    return machine.remove("its lifetime ended");
  if (record.state == State::running && disk_is_short) return machine.sleep(SleepCause::host_disk);
  if (!is_due) return std::nullopt;

  if (record.state == State::running) return pause_if_idle(machine);
  if (record.state == State::paused && policy_.idle_stop > 0s && now() - record.changed_at >= policy_.idle_stop) {
    return machine.stop_if_paused(fmt::format("it was paused for {}", to_string(policy_.idle_stop)));
  }
  return std::nullopt;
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

Task<> Housekeeper::perform(std::shared_ptr<Machine> machine, Task<> chore) {
  try {
    co_await std::move(chore);
  } catch (const std::runtime_error& error) {
    if (dynamic_cast<const Error*>(&error) != nullptr) log::warn("machine {}: {}", machine->record().id, error.what());
  }
  const auto interval = policy_.idle_pause > 0s ? std::clamp<Duration>(policy_.idle_pause / 2, 250ms, 5s) : 5s;
  chores_[machine->record().id] = {.next = Clock::now() + interval};
}

}  // namespace roost::machine
