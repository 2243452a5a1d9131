#include "fleet/workers.hpp"

#include "base/log.hpp"

namespace roost::fleet {
namespace {

using machine::Machine;
using machine::Standing;

constexpr Duration tidy_interval = 1h;

std::vector<std::shared_ptr<Machine>> machines_on(const RemoteHost& worker, const machine::Machines& machines) {
  std::vector<std::shared_ptr<Machine>> found;
  for (const auto& [id, machine] : machines.all()) {
    const auto& record = machine->record();
    if (record.state != machine::State::removed && (record.worker == worker.name() || machine->occupies(worker)))
      found.push_back(machine);
  }
  return found;
}

/// For ever. A failure is logged once, until one try has worked again.
Task<> repeat(Duration interval, std::string what, std::function<Task<>()> attempt) {
  for (bool is_failing = false;; co_await sleep_for(interval)) {
    try {
      co_await attempt();
      is_failing = false;
    } catch (const Error& error) {
      if (!std::exchange(is_failing, true)) log::warn("{}: {}", what, error.what());
    }
  }
}

}  // namespace

RemoteHost& Workers::named(const std::string& name) {
  auto& worker = workers_[name];
  if (!worker) worker = std::make_unique<RemoteHost>(name, parts_.terms);
  return *worker;
}

std::vector<machine::Host*> Workers::workers() {
  std::vector<machine::Host*> all;
  all.reserve(workers_.size());
  for (const auto& [name, worker] : workers_) all.push_back(worker.get());
  return all;
}

Task<> Workers::read_leases() {
  std::map<std::string, std::optional<Lease>> leases;
  for (auto& lease : co_await leases_.of_workers()) leases[named(lease.name).name()] = lease;
  for (const auto& [name, worker] : workers_) {
    worker->note_lease(leases[name]);
    worker->note_listed(leases[name] && listed_.contains(leases[name]->address));
  }
}

Task<> Workers::keep_finding() {
  listed_ = co_await find_workers(parts_.nomad);
}

Task<> Workers::keep_track() {
  return both(repeat(500ms, "cannot read the workers' leases", [this] { return read_leases(); }),
              repeat(2s, "cannot ask Nomad for workers, so the last list stands", [this] { return keep_finding(); }));
}

Task<> Workers::run(machine::Machines& machines) {
  Scope tasks;
  const auto watch = [&]() -> Task<> {
    for (std::set<std::string> watched;; co_await sleep_for(100ms)) {
      for (const auto& [name, worker] : workers_) {
        if (watched.insert(name).second) tasks.spawn(look_after(*worker, machines));
      }
    }
  };
  co_await finally(watch(), tasks.close());
}

Task<> Workers::look_after(RemoteHost& worker, machine::Machines& machines) {
  bool is_emptied = false;
  bool is_untidy = false;
  auto surveyed_at = Clock::now();
  const auto check = [&]() -> Task<> {
    if (!worker.lease() || !worker.lease()->is_live) co_return;
    // With no other worker to go on with its machines, they are better left running.
    if (worker.is_out_of_reach() && isolation()) co_await leases_.revoke(worker.name(), worker.lease().value().epoch);
    if (!worker.lease()) co_return;
    if (!co_await worker.check_on(is_emptied, Clock::now() - surveyed_at > tidy_interval)) co_return;
    surveyed_at = Clock::now();
    is_untidy = true;
  };
  const auto work = [&]() -> Task<> {
    if (worker.standing() != Standing::draining) is_emptied = false;
    if (std::exchange(is_untidy, false)) co_await tidy(worker, machines);
    if (worker.standing() == Standing::draining) co_await drain(worker, machines, is_emptied);
  };
  co_await both(repeat(1s, "worker " + worker.name() + " may have another fleet_key", check),
                repeat(250ms, "worker " + worker.name(), work));
}

/// A machine's row is made before its files, so a folder with no machine is one that was removed meanwhile.
Task<> Workers::tidy(RemoteHost& worker, machine::Machines& machines) {
  for (const auto& [folder, holdings] : Folders(worker.folders())) {
    if (!folder.starts_with(MachineIdKind::prefix)) continue;
    const auto found = machines.all().find(MachineId::parse(folder));
    if (found == machines.all().end()) {
      co_await worker.call(machine::order::Erase{{folder}});
    } else if (const auto machine = found->second; machine->record().worker != worker.name()) {
      co_await machine->clear_off(worker);
    } else if (holdings.is_alive && !machine->takes_ram()) {
      co_await machine->recover();
    }
  }
  co_await machines.checkpoints().sweep();
  std::set<std::string> needed;
  for (const auto& machine : machines_on(worker, machines)) {
    for (const auto& blob : machine->record().drives()) needed.insert(blob.sha256);
  }
  co_await worker.collect_blobs({needed.begin(), needed.end()});
}

Task<> Workers::drain(RemoteHost& worker, machine::Machines& machines, bool& is_emptied) const {
  const auto began = Clock::now();
  std::set<MachineId> complained_of;
  for (; worker.standing() == Standing::draining; co_await sleep_for(500ms)) {
    auto left = machines_on(worker, machines);
    if (!std::exchange(is_emptied, left.empty()) && is_emptied) log::info("worker {} is drained", worker.name());
    const auto lane = [&]() -> Task<> {
      while (!left.empty()) {
        const auto machine = left.back();
        left.pop_back();
        try {
          co_await machine->evacuate(std::chrono::duration_cast<Duration>(Clock::now() - began), parts_.drain_time);
        } catch (const Error& error) {
          if (complained_of.insert(machine->record().id).second)
            log::warn("machine {} stays on worker {} for now: {}", machine->record().id, worker.name(), error.what());
        }
      }
    };
    co_await both(both(lane(), lane()), both(lane(), lane()));
  }
}

std::vector<WorkerInfo> Workers::list(const machine::Machines& machines) const {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [id, machine] : machines.all()) {
    if (machine->record().state != machine::State::removed) ++counts[machine->record().worker];
  }
  std::vector<WorkerInfo> all;
  for (const auto& [name, worker] : workers_) {
    if (worker->is_lost() && counts[name] == 0) continue;
    const auto& isolation = worker->report().isolation;
    const auto room = worker->capacity().report();
    all.push_back({name, worker->lease().value_or(Lease()).address, worker->standing(), isolation.backend,
                   isolation.isolation, counts[name], std::ssize(worker->capacity().awake()), room.ram_limit,
                   room.ram_in_use, room.disk_free});
  }
  return all;
}

Task<> Workers::set_draining(std::string name, bool is_draining) {
  if (!workers_.contains(name) || !co_await leases_.set_draining(name, is_draining))
    fail(ErrorKind::not_found, "there is no worker '{}'; `roost worker ls` lists them", printable(name, 70));
  co_await read_leases();
}

std::optional<machine::IsolationReport> Workers::isolation() const {
  for (const auto& [name, worker] : workers_) {
    if (worker->standing() == Standing::ready) return worker->report().isolation;
  }
  return std::nullopt;
}

}  // namespace roost::fleet
