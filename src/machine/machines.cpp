#include "machine/machines.hpp"

namespace roost::machine {
namespace {

Task<> recover(std::shared_ptr<Machine> machine) {
  co_await machine->recover();
}

Task<> say_farewell(std::shared_ptr<Machine> machine, Machines::Farewell farewell) {
  if (farewell == Machines::Farewell::put_to_sleep) co_await machine->sleep(SleepCause::server_down);
  co_await machine->abandon();
}

}  // namespace

Machines::Machines(const Parts& parts, const Policy& policy, const Hooks& hooks)
    : parts_(parts), policy_(policy), hooks_(hooks) {
  make_private_folders(parts_.folder);
}

Task<> Machines::open() {
  for (auto& record : co_await parts_.database.write(claim_records)) add(std::move(record));
  for (const auto& [id, machine] : machines_) background_.spawn(recover(machine));
  housekeeping_.spawn(housekeeper_.run());
}

void Machines::add(Record record) {
  const auto id = record.id;
  auto& backend = parts_.backends.named(record.backend);
  machines_.emplace(id, std::make_shared<Machine>(services_, backend, std::move(record)));
}

Task<Record> Machines::prepare(UserId owner, Spec spec) {
  spec.validate();
  const auto image = parts_.images.find_image(spec.image);
  if (!image) fail(ErrorKind::invalid, "there is no image '{}'; `roost image ls` lists them", spec.image);
  co_await parts_.volumes.resolve(owner, spec.volumes);
  capacity_.require_room(spec);

  const auto time = now();
  Record record{MachineId::generate(), owner, parts_.backends.chosen().backend, spec, image->root, time};
  record.changed_at = time;
  if (spec.disposable) record.expires_at = time + spec.lifetime.value_or(policy_.lifetime);
  co_return record;
}

void Machines::insert(store::Transaction& sql, const Record& record) {
  insert_record(sql, record);
  sql.after_commit([this, record] { add(record); });
}

Task<std::shared_ptr<Machine>> Machines::create(UserId owner, Spec spec) {
  const auto record = co_await prepare(std::move(owner), std::move(spec));
  co_await parts_.database.write([&](store::Transaction& sql) { insert(sql, record); });

  const auto machine = machines_.at(record.id);
  std::exception_ptr failure;
  try {
    co_await machine->use();
    co_return machine;
  } catch (const Error&) {
    failure = std::current_exception();
  }
  co_await machine->remove("it could not start");
  std::rethrow_exception(failure);
}

std::shared_ptr<Machine> Machines::find(const UserId& owner, const MachineId& id) const {
  const auto found = machines_.find(id);
  if (found == machines_.end()) return nullptr;
  const auto& record = found->second->record();
  return record.owner == owner && record.state != State::removed ? found->second : nullptr;
}

std::shared_ptr<Machine> Machines::get(const UserId& owner, const MachineId& id) const {
  if (auto machine = find(owner, id)) return machine;
  fail(ErrorKind::not_found, "there is no machine {}; `roost machine ls` lists them", id);
}

std::vector<MachineInfo> Machines::list(const UserId& owner) const {
  std::vector<MachineInfo> found;
  for (const auto& [id, machine] : machines_) {
    if (find(owner, id)) found.push_back(machine->info());
  }
  return found;
}

Task<> Machines::close(Farewell farewell) {
  co_await housekeeping_.close();
  Scope farewells;
  for (const auto& [id, machine] : machines_) farewells.spawn(say_farewell(machine, farewell));
  co_await farewells.join();
  co_await background_.close();
}

}  // namespace roost::machine
