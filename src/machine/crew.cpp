#include "machine/crew.hpp"

#include <unistd.h>

#include "machine/backend/supervisor.hpp"
#include "machine/seal.hpp"

namespace roost::machine {
namespace {

using wire::Done;

SealTerms seal_terms(const Record& machine, std::string platform) {
  return {machine.generation, std::move(platform), machine.drives()};
}

std::vector<std::string> names_in(const fs::path& folder, std::string_view prefix) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (auto name = entry.path().filename().string(); name.starts_with(prefix)) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

void trim_console(const Files& files) {
  if (allocated_size(files.console()) > mebibytes(1)) std::ignore = ::truncate(files.console().c_str(), 0);
}

Crew::Crew(Parts parts) : parts_(std::move(parts)) {
  make_private_folders(parts_.folder);
  make_private_folders(parts_.checkpoints_folder);
}

Files Crew::files_of(const std::string& folder) const {
  return {folder.starts_with(CheckpointIdKind::prefix) ? parts_.checkpoints_folder / CheckpointId::parse(folder).str()
                                                       : parts_.folder / MachineId::parse(folder).str()};
}

Holdings Crew::holdings(const std::string& folder) const {
  const auto files = files_of(folder);
  Holdings found{.is_alive = Supervisor::is_alive(files)};
  for (const auto& name : enum_names<Part>()) {
    if (fs::exists(files.folder / name)) found.parts[name] = allocated_size(files.folder / name);
  }
  return found;
}

std::vector<std::string> Crew::machines() const {
  return names_in(parts_.folder, MachineIdKind::prefix);
}

bool Crew::has_snapshots(const Record& machine) const {
  return backend_of(machine).info().capabilities.frees_ram_when_paused;
}

Task<> Crew::destroy(std::string folder) const {
  // Only runc can end a container, so that comes first.
  for (const char* name : {"container", "firecracker", "qemu"})
    co_await parts_.backends.named(name).destroy(files_of(folder));
}

Task<> Crew::replace(std::string folder, Part part, std::function<Task<>(fs::path draft)> fill) const {
  const auto target = path_of(folder, part);
  const auto draft = fs::path(target).concat(".new");
  const std::shared_ptr<void> on_exit(nullptr, [&](void* /*nothing*/) { ::unlink(draft.c_str()); });
  co_await offload([&] { make_private_folders(target.parent_path()); });
  co_await fill(draft);
  co_await offload([&] {
    sync_path(draft);
    check(::rename(draft.c_str(), target.c_str()), "replace {}", target.string());
    sync_path(target.parent_path());
  });
}

Task<Holdings> Crew::perform(order::Measure order) const {
  co_return holdings(order.folder);
}

Task<std::string> Crew::perform(order::ReadConsole order) const {
  co_return last_words(files_of(order.folder));
}

Task<Platform> Crew::perform(order::ChoosePlatform order) const {
  const auto& machine = order.machine;
  auto& backend = parts_.backends.named(parts_.backends.for_start(machine.backend, machine.source.has_value()));
  auto fingerprint = co_await backend.fingerprint();
  co_return Platform{backend.info(), std::move(fingerprint)};
}

Task<bool> Crew::perform(order::CheckPlatform order) const {
  co_return co_await backend_of(order.machine).can_restore(order.platform);
}

Task<std::optional<std::string>> Crew::perform(order::FindFlaw order) const {
  const auto& machine = order.machine;
  auto& backend = backend_of(machine);
  const auto files = files_of(machine);
  if (!has_snapshots(machine))
    co_return backend.is_alive(files) ? std::nullopt : std::optional("the container is gone");
  const bool fits = co_await backend.can_restore(machine.platform);
  const auto flaw =
      co_await offload([&] { return check_seal(files, seal_terms(machine, fits ? machine.platform : "")); });
  co_return flaw ? std::optional("the snapshot is unusable: " + *flaw) : std::nullopt;
}

Task<Woken> Crew::perform(order::Start order) const {
  WakeTimer timer;
  const auto files = files_of(order.machine);
  // It was stopped while this host was out of reach.
  if (fs::exists(files.seal())) co_await offload([&] { discard_snapshot(files); });
  auto guest = co_await launcher_.start(backend_of(order.machine), files, order.machine, order.provision, timer);
  co_return Woken{timer.wake, std::move(guest)};
}

Task<Woken> Crew::perform(order::Resume order) const {
  WakeTimer timer;
  const auto files = files_of(order.machine);
  if (has_snapshots(order.machine)) co_await offload([&] { break_seal(files); });
  crash_point("wake.unsealed");
  auto guest = co_await launcher_.resume(backend_of(order.machine), files, order.machine, timer);
  co_return Woken{timer.wake, std::move(guest)};
}

Task<Woken> Crew::perform(order::Revive order) const {
  WakeTimer timer;
  auto guest = co_await launcher_.revive(backend_of(order.machine), files_of(order.machine), order.machine,
                                         files_of(order.source), order.former, order.provision, timer);
  co_return Woken{timer.wake, std::move(guest)};
}

Task<Done> Crew::perform(order::Save order) const {
  co_await backend_of(order.machine).save(files_of(order.machine));
  co_return Done{};
}

Task<Done> Crew::perform(order::Seal order) const {
  co_await offload([&] { write_seal(files_of(order.machine), seal_terms(order.machine, order.machine.platform)); });
  co_return Done{};
}

Task<Done> Crew::perform(order::Destroy order) const {
  co_await backend_of(order.machine).destroy(files_of(order.machine));
  co_return Done{};
}

Task<Done> Crew::perform(order::End order) const {
  const auto files = files_of(order.machine);
  co_await backend_of(order.machine).destroy(files);
  co_await offload([&] {
    discard_snapshot(files);
    for (const auto& left : {files.memory_slot(), files.spare_mark()}) fs::remove(left);
    for (const auto& disk : {files.disk(), files.memory()}) {
      if (order.flushes && fs::exists(disk)) sync_path(disk);
    }
  });
  co_return Done{};
}

Task<Done> Crew::perform(order::Erase order) const {
  const auto files = files_of(order.folder);
  if (!fs::exists(files.folder)) co_return Done{};
  if (order.folder.starts_with(MachineIdKind::prefix))
    co_await (order.backend ? parts_.backends.named(*order.backend).destroy(files) : destroy(order.folder));
  co_await offload([&] { remove_tree(files.folder); });
  co_return Done{};
}

Task<Done> Crew::perform(order::RemoveParts order) const {
  co_await offload([&] {
    for (const auto part : order.parts) {
      if (const auto file = path_of(order.folder, part); fs::exists(file)) remove_durably(file);
    }
  });
  co_return Done{};
}

Task<Done> Crew::perform(order::CopyParts order) const {
  const auto files = files_of(order.machine);
  const auto target = files_of(order.target.str());
  co_await offload([&] { make_private_folders(target.folder); });
  auto copy = offload([&] {
    for (const auto part : order.parts) {
      const auto name = to_string(part);
      if (fs::exists(files.folder / name)) copy_sparse(files.folder / name, target.folder / name);
    }
  });
  co_await (order.halts ? backend_of(order.machine).hold_still(files, target.device_state(), std::move(copy))
                        : std::move(copy));
  co_return Done{};
}

Task<Bytes> Crew::perform(order::Flush order) const {
  const auto files = files_of(order.folder);
  co_return co_await offload([&] {
    Bytes size;
    for (const auto& entry : fs::directory_iterator(files.folder)) {
      if (order.with_ram || entry.path() != files.ram()) sync_path(entry.path());
      size += allocated_size(entry.path());
    }
    sync_path(files.folder);
    return size;
  });
}

/// It can be repeated, after a crash too: a file that was moved already stays where it is.
Task<Done> Crew::perform(order::LayOut order) const {
  const auto own = files_of(order.machine).folder;
  co_await offload([&] { make_private_folders(own); });
  for (const auto part : order.parts) {
    const auto file = path_of(order.checkpoint.str(), part);
    const auto copy = [&](const fs::path& draft) { return offload([&file, draft] { copy_sparse(file, draft); }); };
    if (order.moves && fs::exists(file)) {
      check(::rename(file.c_str(), (own / to_string(part)).c_str()), "move {}", file.string());
    } else if (!order.moves && (part == Part::disk || (part == Part::memory && fs::exists(file)))) {
      co_await replace(order.machine.id.str(), part, copy);
    }
  }
  co_await offload([&] { sync_path(own); });
  co_return Done{};
}

Task<store::Packed> Crew::perform(order::Pack order) const {
  store::Chunks chunks(parts_.buckets, order.locker);
  co_return co_await chunks.pack(files_of(order.folder).disk());
}

Task<Done> Crew::perform(order::Unpack order) const {
  store::Chunks chunks(parts_.buckets, order.locker);
  co_await replace(order.folder, Part::disk,
                   [&](const fs::path& draft) { return chunks.unpack(order.manifest, draft); });
  co_return Done{};
}

Task<std::vector<std::string>> Crew::perform(order::ListCheckpoints /*order*/) const {
  co_return co_await offload([&] { return names_in(parts_.checkpoints_folder, CheckpointIdKind::prefix); });
}

}  // namespace roost::machine
