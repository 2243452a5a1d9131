#include "machine/hosts.hpp"

#include "machine/machine.hpp"

namespace roost::machine {

Host& Hosts::named(const std::string& name) const {
  if (name.empty()) return local_;
  if (fleet_ != nullptr) return fleet_->named(name);
  fail(ErrorKind::conflict, "this database is a fleet's, whose worker {} has machines; drain all workers first", name);
}

std::vector<Host*> Hosts::all() const {
  auto hosts = fleet_ != nullptr ? fleet_->workers() : std::vector<Host*>();
  hosts.push_back(&local_);
  return hosts;
}

Host* Hosts::least_loaded(const Machine& machine, bool needs_room) const {
  Host* best = nullptr;
  double least = 0;
  for (auto* worker : fleet_->workers()) {
    if (worker->standing() != Standing::ready || worker->ram_limit() < machine.record().spec.ram) continue;
    const double load = worker->capacity().load_with(machine);
    if ((best != nullptr && load >= least) || (needs_room && !worker->capacity().could_admit(machine))) continue;
    best = worker;
    least = load;
  }
  return best;
}

Host* Hosts::refuge(const Machine& machine) const {
  auto* roomy = least_loaded(machine, true);
  return roomy != nullptr ? roomy : least_loaded(machine, false);
}

Host* Hosts::place(const Machine& machine) const {
  if (fleet_ == nullptr) return &local_;
  auto& own = machine.host();
  if (own.is_local() || own.is_lost()) return refuge(machine);
  if (own.standing() == Standing::silent) return nullptr;
  // A frozen container cannot move.
  if (machine.takes_ram()) return &own;
  if (own.standing() == Standing::draining) return refuge(machine);
  if (own.capacity().could_admit(machine)) return &own;
  auto* roomy = least_loaded(machine, true);
  return roomy != nullptr ? roomy : &own;
}

void Hosts::require_room(const Spec& spec) const {
  if (fleet_ == nullptr) return local_.capacity().require_room(spec);
  Bytes most;
  for (const auto* worker : fleet_->workers()) most = std::max(most, worker->ram_limit());
  if (most > Bytes{} && spec.ram > most) {
    fail(ErrorKind::invalid, "a machine with {} of RAM can never run here, where the largest worker has {} (ram_limit)",
         to_string(spec.ram), to_string(most));
  }
}

CapacityReport Hosts::report() const {
  if (fleet_ == nullptr) return local_.capacity().report();
  CapacityReport total;
  for (const auto* worker : fleet_->workers()) {
    if (worker->is_lost()) continue;
    const auto own = worker->capacity().report();
    for_each_field<CapacityReport>([&](std::string_view /*name*/, auto field) { total.*field += own.*field; });
  }
  return total;
}

Task<> Hosts::carry(Host& from, Host& to, std::string folder, Part part) const {
  const auto scratch = local_.scratch();
  const auto file = scratch.path() / "part";
  if (co_await from.fetch(folder, part, file, Host::Original::kept)) co_await to.deliver(folder, part, file);
}

Task<std::shared_ptr<Guest>> reach(Host& host, Record machine, Duration patience) {
  const auto connect = [&]() -> Task<std::shared_ptr<Guest>> {
    co_return co_await Guest::connect(co_await host.connect(machine), machine.boot.value());
  };
  std::string failure;
  try {
    co_return co_await within(patience, "its answer", connect());
  } catch (const Error& error) {
    failure = error.what();
  }
  const auto words = co_await host.call(order::ReadConsole{{machine.id.str()}});
  fail(ErrorKind::unavailable, "the machine did not come up: {}{}", failure, words);
}

}  // namespace roost::machine
