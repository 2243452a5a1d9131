#include "machine/machines.hpp"

#include "base/digest.hpp"
#include "image/collection.hpp"

namespace roost::machine {
namespace {

Task<> recover(std::shared_ptr<Machine> machine) {
  co_await machine->recover();
}

Task<> say_farewell(std::shared_ptr<Machine> machine, Machines::Farewell farewell) {
  if (farewell == Machines::Farewell::put_to_sleep) co_await machine->sleep(SleepCause::server_down);
  co_await machine->abandon();
}

constexpr std::string_view image_key_prefix = "image:";

/// What holds the checkpoint of an image's running state.
std::string key_of(const image::Image& image) {
  return std::string(image_key_prefix) + sha256(image.root.sha256 + encode(image.config));
}

}  // namespace

Machines::Machines(const Parts& parts, const Policy& policy, const Hooks& hooks)
    : parts_(parts), policy_(policy), hooks_(hooks) {}

Task<> Machines::open() {
  co_await archives_.open();
  co_await checkpoints_.open();
  for (auto& record : co_await parts_.database.write(claim_records)) add(std::move(record));
  for (const auto& [id, machine] : machines_) {
    // A fleet's sleepers are too many. Each is put in order at its next use, or when its worker finds it alive.
    const auto& record = machine->record();
    if (!hosts_.is_fleet() || machine->takes_ram() || record.state == State::removed)
      background_.spawn(recover(machine));
  }
  housekeeping_.spawn(housekeeper_.run());
  housekeeping_.spawn(keep_sweeping());

  co_await spares_.remove_leftovers([this](const MachineId& id) { return machines_.contains(id); });
  expect_usual_machines();
  housekeeping_.spawn(spares_.run());
}

/// For what could not be removed at its time, because the object store or a worker was away.
Task<> Machines::keep_sweeping() {
  while (true) {
    co_await sleep_for(hosts_.is_fleet() ? 1min : 1h);
    co_await checkpoints_.sweep();
  }
}

void Machines::expect_usual_machines() {
  if (const auto image = parts_.images.find_image(Spec().image)) {
    spares_.expect_more_like({.backend = backend(), .base = image->root});
  }
}

void Machines::add(Record record) {
  parts_.backends.named(record.backend);
  const auto machine = std::make_shared<Machine>(services_, record);
  machine->host().capacity().track(machine);
  machines_.emplace(record.id, machine);
  by_owner_[record.owner].emplace(Place(record.created_at, record.id.str()), machine.get());
}

void Machines::forget(const Machine& machine) {
  const auto& record = machine.record();
  auto& owned = by_owner_[record.owner];
  owned.erase({record.created_at, record.id.str()});
  if (owned.empty()) by_owner_.erase(record.owner);
  machines_.erase(MachineId(record.id));
}

Task<Record> Machines::prepare(UserId owner, Spec spec, Spare spare) {
  spec.validate();
  const auto image = parts_.images.find_image(spec.image);
  if (!image)
    fail(ErrorKind::invalid, "there is no image '{}'; `roost image ls` lists them, and `roost image build` makes one",
         spec.image);
  co_return co_await prepare(std::move(owner), std::move(spec), *image, spare);
}

Task<Record> Machines::prepare(UserId owner, Spec spec, image::Image image, Spare spare) {
  Record wanted{.backend = backend(), .spec = spec, .base = image.root};
  for (const auto& volume : co_await parts_.volumes.resolve(owner, spec.volumes))
    wanted.volumes.push_back(volume.digest);
  if (image.config.start && !spec.cold) {
    for (const auto& kept : co_await checkpoints_.held_by(owner, key_of(image))) {
      const auto shape = [](const Spec& one) { return std::tuple(one.cpus, one.ram, one.disk); };
      if (kept.backend == wanted.backend && shape(kept.spec) == shape(spec)) wanted.source = kept.id;
    }
  }
  auto record = new_record(owner, spec, image.root, spare == Spare::wanted ? spares_.promise(wanted) : std::nullopt);
  record.outfit = {image.config};
  record.source = wanted.source;
  co_return record;
}

Record Machines::new_record(const UserId& owner, const Spec& spec, const image::Digest& base,
                            const std::optional<MachineId>& id) const {
  spec.validate();
  hosts_.require_room(spec);
  const auto time = now();
  Record record{id.value_or(MachineId::generate()), owner, backend(), spec, base, time};
  record.changed_at = time;
  if (spec.disposable) record.expires_at = time + spec.lifetime.value_or(policy_.lifetime);
  image::Pins(parts_.images, parts_.folder).claim(base, record.id.str());
  return record;
}

Task<Record> Machines::prepare_fork(std::shared_ptr<Machine> parent, std::optional<CheckpointId> checkpoint) {
  const auto original = parent->record();
  auto record = new_record(original.owner, original.spec, original.base);
  // A disk that a VM wrote must never be mounted by the host, as a container's is.
  record.backend = original.backend;
  record.outfit = original.outfit;
  std::optional<Checkpoint> source;
  if (!checkpoint) source = co_await parent->checkpoint(std::string(for_one_start), "");
  if (checkpoint) source = co_await checkpoints_.find(*checkpoint);
  if (!source || source->machine != original.id || (checkpoint && source->holder != original.id.str())) {
    fail(ErrorKind::not_found, "machine {0} has no such checkpoint; `roost machine checkpoints {0}` lists them",
         original.id);
  }
  record.source = source->id;
  record.base = source->base;
  if (hosts_.is_fleet()) record.worker = source->worker;
  if (source->processes) record.backend = source->backend;
  co_return record;
}

Record Machines::prepare_copy(const Checkpoint& checkpoint) const {
  auto record = new_record(checkpoint.owner, checkpoint.spec, checkpoint.base);
  record.backend = checkpoint.backend;
  record.outfit = checkpoint.outfit;
  record.source = checkpoint.id;
  return record;
}

Task<Spec> Machines::usual_spec(UserId owner, std::string image) {
  Spec spec{image};
  const auto found = parts_.images.find_image(image);
  if (!found || !found->config.start) co_return spec;
  for (const auto& kept : co_await checkpoints_.held_by(owner, key_of(*found))) {
    if (kept.backend == backend()) spec = {image, kept.spec.cpus, kept.spec.ram, kept.spec.disk};
  }
  co_return spec;
}

void Machines::insert(store::Transaction& sql, const Record& record) {
  insert_record(sql, record);
  sql.after_commit([this, record] {
    add(record);
    image::Pins(parts_.images, parts_.folder).settle(record.base, record.id.str());
  });
}

Task<std::shared_ptr<Machine>> Machines::create(UserId owner, Spec spec) {
  co_return co_await launch(co_await prepare(std::move(owner), std::move(spec)));
}

Task<> Machines::keep_running_state(UserId owner, Spec spec, image::Image image, Preparation preparation) {
  spec.memory = MemoryAccess::none;
  auto record = co_await prepare(owner, spec, image);
  record.source.reset();
  const auto keep = [&]() -> Task<> {
    const auto machine = co_await launch(record, preparation);
    if (const auto& failure = machine->startup_failure()) fail(ErrorKind::invalid, "{}", *failure);
    if (!machine->info().capabilities.frees_ram_when_paused) co_return;
    const auto older = co_await checkpoints_.held_by(owner, key_of(image));
    co_await machine->checkpoint(key_of(image), image.name);
    co_await parts_.database.write([&](store::Transaction& sql) {
      for (const auto& one : older) Checkpoints::release(sql, one.id);
    });
  };
  const auto remove = [&]() -> Task<> {
    if (const auto machine = find(owner, record.id)) co_await machine->remove("its image is built");
  };
  co_await finally(keep(), remove());
}

Task<std::set<std::string>> Machines::needed_blobs() {
  std::set<std::string> image_keys;
  for (const auto& image : co_await offload([&] { return parts_.images.images(); })) image_keys.insert(key_of(image));
  for (const auto& one : co_await checkpoints_.all()) {
    // One whose machine still exists belongs to a build that has yet to name its image.
    const bool is_of_gone_image = one.holder.starts_with(image_key_prefix) && !image_keys.contains(one.holder);
    if (!is_of_gone_image || machines_.contains(one.machine)) continue;
    co_await parts_.database.write([&](store::Transaction& sql) { Checkpoints::release(sql, one.id); });
  }
  co_await checkpoints_.sweep();

  std::set<std::string> needed;
  const auto add_all = [&](const std::vector<image::Digest>& digests) {
    for (const auto& digest : digests) needed.insert(digest.sha256);
  };
  add_all(co_await parts_.volumes.all_digests());
  for (const auto& one : co_await checkpoints_.all()) {
    add_all({one.base});
    if (one.processes) add_all(one.processes->volumes);
  }
  for (const auto& [id, machine] : machines_) {
    if (machine->record().state == State::removed) continue;
    add_all({machine->record().base});
    add_all(machine->record().volumes);
  }
  co_return needed;
}

Task<std::shared_ptr<Machine>> Machines::launch(Record record, Preparation preparation, Patience patience) {
  co_await parts_.database.write([&](store::Transaction& sql) {
    insert(sql, record);
    if (preparation) preparation(sql, record);
  });

  const auto machine = machines_.at(record.id);
  std::exception_ptr failure;
  try {
    co_await machine->use(patience);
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

std::vector<MachineInfo> Machines::list(const UserId& owner, const Place& before, std::size_t limit) const {
  std::vector<MachineInfo> found;
  const auto owned = by_owner_.find(owner);
  if (owned == by_owner_.end()) return found;
  for (auto one = owned->second.upper_bound(before); one != owned->second.end() && found.size() < limit; ++one) {
    if (one->second->record().state != State::removed) found.push_back(one->second->info());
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
