#include "machine/spares.hpp"

#include "base/log.hpp"

namespace roost::machine {
namespace {

/// A session's machine starts at its first message, which may never come.
constexpr Duration promise_time = 20s;

/// The room that a spare gives up would be just enough to make the next.
constexpr Duration rest_after_crowding = 1min;

/// All that is settled once a machine has started.
auto shape_of(const Record& machine) {
  const auto& spec = machine.spec;
  return std::tuple(machine.backend, machine.base, machine.volumes, spec.volumes, spec.cpus, spec.ram, spec.disk,
                    spec.process_limit(), spec.memory == MemoryAccess::none);
}

bool can_be_spare(const Record& machine) {
  return machine.generation == 0 && !machine.source && !machine.spec.cold;
}

}  // namespace

Task<> Spares::remove_leftovers(std::function<bool(const MachineId&)> is_machine) {
  const std::vector<fs::path> folders(fs::directory_iterator(parts_.folder), {});
  for (const auto& folder : folders) {
    const Files files{folder};
    const auto name = folder.filename().string();
    if (!fs::is_directory(folder) || !name.starts_with(MachineIdKind::prefix)) continue;
    // A spare's disk comes after its mark, and goes before it.
    const auto mark = read_file_if_present(files.spare_mark());
    const bool is_spare = mark || !fs::exists(files.disk());
    if (is_spare && !is_machine(MachineId::parse(name))) co_await remove(files, mark.value_or(""));
  }
}

Task<> Spares::run() {
  return finally(keep_up(), discard_if([](const Spare& /*spare*/) { return true; }));
}

void Spares::expect_more_like(const Record& machine) {
  if (!can_be_spare(machine)) return;
  patterns_.push_back(machine);
  while (std::ssize(patterns_) > wanted_) patterns_.pop_front();
}

std::optional<MachineId> Spares::promise(const Record& machine) {
  for (auto& spare : spares_) {
    if (spare.promised_until || !can_be_spare(machine) || shape_of(spare.record) != shape_of(machine)) continue;
    spare.promised_until = Clock::now() + promise_time;
    return spare.record.id;
  }
  return std::nullopt;
}

Task<std::shared_ptr<Guest>> Spares::take(Record& machine) {
  const auto turn = co_await discarding_.lock();
  const auto found = std::ranges::find(spares_, machine.id, [](const Spare& spare) { return spare.record.id; });
  if (found == spares_.end()) co_return nullptr;
  auto spare = std::move(*found);
  spares_.erase(found);
  if (can_be_spare(machine) && shape_of(spare.record) == shape_of(machine) && !spare.guest->failure() &&
      spare.record.platform == machine.platform && spare.provision == encode(parts_.hooks.provision())) {
    machine.boot = spare.record.boot;
    co_return spare.guest;
  }
  co_await discard(std::move(spare));
  co_return nullptr;
}

int Spares::ready() const {
  return static_cast<int>(std::ranges::count_if(spares_, [](const Spare& spare) { return !spare.promised_until; }));
}

Task<> Spares::keep_up() {
  while (wanted_ > 0) {
    co_await sleep_for(250ms);
    const auto is_crowded = [this](const Spare& spare) { return !has_room_for(spare.record, spares_.size()); };
    if (std::ranges::any_of(spares_, is_crowded)) quiet_at_ = Clock::now() + rest_after_crowding;
    co_await uncancellable(discard_if([&](const Spare& spare) { return is_crowded(spare) || !is_wanted(spare); }));
    const auto pattern = Clock::now() >= quiet_at_ ? missing() : std::nullopt;
    if (pattern && has_room_for(*pattern, spares_.size() + 1)) co_await make(*pattern);
  }
}

bool Spares::has_room_for(const Record& one, std::size_t count) const {
  return parts_.capacity.has_room_for(one.spec.ram, static_cast<int>(count));
}

bool Spares::is_wanted(const Spare& spare) const {
  if (spare.guest->failure()) return false;
  if (spare.promised_until) return Clock::now() < *spare.promised_until;
  const auto is_alike = [&](const Record& other) { return shape_of(other) == shape_of(spare.record); };
  return std::ranges::any_of(patterns_, is_alike);
}

/// The newest pattern that has fewer spares than it has entries, or else the newest of all.
std::optional<Record> Spares::missing() const {
  if (patterns_.empty() || std::ssize(spares_) >= wanted_) return std::nullopt;
  for (auto pattern = patterns_.rbegin(); pattern != patterns_.rend(); ++pattern) {
    const auto is_alike = [&](const Record& other) { return shape_of(other) == shape_of(*pattern); };
    if (std::ranges::count_if(spares_, is_alike, &Spare::record) < std::ranges::count_if(patterns_, is_alike))
      return *pattern;
  }
  return patterns_.back();
}

Task<> Spares::make(Record record) {
  record.id = MachineId::generate();
  record.boot = BootId::generate();
  Spare spare{record, encode(parts_.hooks.provision())};
  const auto start = [&]() -> Task<> {
    auto& backend = parts_.backends.named(record.backend);
    spare.record.platform = record.platform = co_await backend.fingerprint();
    spare.guest = co_await parts_.launcher.start_ahead(backend, files_of(record.id), record, parts_.hooks.provision(),
                                                       parts_.hooks.memory_disk_size);
    spares_.push_back(spare);
  };
  const auto tidy = [&]() -> Task<> {
    if (!spare.guest) co_await discard(spare);
  };
  try {
    co_await finally(start(), tidy());
  } catch (const Error& error) {
    log::warn("no spare machine is kept until the next new one starts: {}", error.what());
    patterns_.clear();
  }
}

Task<> Spares::discard_if(std::function<bool(const Spare&)> test) {
  const auto turn = co_await discarding_.lock();
  for (auto found = std::ranges::find_if(spares_, test); found != spares_.end();
       found = std::ranges::find_if(spares_, test)) {
    auto spare = std::move(*found);
    spares_.erase(found);
    co_await discard(std::move(spare));
  }
}

Task<> Spares::discard(Spare spare) {
  if (spare.guest) co_await spare.guest->close();
  co_await remove(files_of(spare.record.id), spare.record.backend);
}

/// What cannot be removed keeps its mark, so the next server tries again.
Task<> Spares::remove(Files files, std::string backend) const {
  try {
    // A mark is empty if the server died as it wrote it, which is before anything ran.
    if (!backend.empty()) co_await parts_.backends.named(backend).destroy(files);
    co_await offload([&] {
      remove_tree(files.disk());
      remove_tree(files.folder);
    });
  } catch (const Error& error) {
    log::warn("the spare in {} could not be removed: {}", files.folder.string(), error.what());
  }
}

}  // namespace roost::machine
