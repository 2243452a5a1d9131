#include "machine/launcher.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"
#include "image/initramfs.hpp"
#include "machine/backend/supervisor.hpp"
#include "machine/command.hpp"
#include "machine/disk.hpp"

namespace roost::machine {
namespace {

// Emulated, on a crowded host, these can take many times their usual few seconds.
constexpr Duration boot_patience = 180s;
constexpr Duration wake_patience = 60s;

Task<std::shared_ptr<Guest>> boot(Backend& backend, Plan plan, BootId id) {
  co_await backend.boot(plan);
  co_return co_await reach(backend, plan.files, id, boot_patience);
}

Task<> boot_and_save(Backend& backend, Plan plan) {
  const auto guest = co_await boot(backend, plan, BootId::generate());
  co_await backend.save(plan.files);
  co_await offload([&] { dig_holes(plan.files.ram()); });
}

wire::Attach identity_of(const Record& record, bool has_memory, wire::Provision provision) {
  return {sha256(record.id.str()).substr(0, 32), record.spec.volumes, record.spec.process_limit(), std::move(provision),
          has_memory};
}

Task<std::shared_ptr<Guest>> connect(Backend& backend, Files files, BootId boot, std::optional<wire::Rebirth> rebirth) {
  co_return co_await Guest::connect(co_await backend.connect(files), boot, std::move(rebirth));
}

void book_greeting(WakeTimer& timer, const Guest& guest) {
  timer.lap(&Wake::handshake, guest.greeted_at());
  timer.lap(&Wake::thaw);
}

Task<std::shared_ptr<Guest>> restore_and_reach(Backend& backend, Plan plan, Files source, BootId boot, WakeTimer& timer,
                                               std::optional<wire::Rebirth> rebirth = {}) {
  timer.lap(&Wake::disks);
  co_await backend.restore(plan, source);
  timer.lap(&Wake::restore);
  auto guest = co_await reach(backend, plan.files, boot, wake_patience, std::move(rebirth));
  book_greeting(timer, *guest);
  co_return guest;
}

}  // namespace

Task<std::shared_ptr<Guest>> reach(Backend& backend, Files files, BootId boot, Duration patience,
                                   std::optional<wire::Rebirth> rebirth) {
  try {
    co_return co_await within(patience, "its answer", connect(backend, files, boot, std::move(rebirth)));
  } catch (const Error& error) {
    fail(ErrorKind::unavailable, "the machine did not come up: {}{}", error.what(), last_words(files));
  }
}

Task<> warm_up(std::shared_ptr<Guest> guest) {
  try {
    co_await within(wake_patience, "warming up", run_script(std::move(guest), "echo", {}));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the command that it was for will tell
  }
}

Plan Launcher::plan_for(const Files& files, const Record& record, WakeTimer& timer) const {
  Plan plan{record.id.str(), files, record.spec.cpus, record.spec.ram, images_.path(record.base)};
  for (const auto& volume : record.volumes) plan.volumes.push_back(images_.path(volume));
  plan.has_memory = fs::exists(files.memory());
  plan.platform = record.platform;
  plan.on_vmm_ready = [&timer] { timer.lap(&Wake::vmm); };
  return plan;
}

Task<std::shared_ptr<Guest>> Launcher::start(Backend& backend, Files files, Record record, wire::Provision provision,
                                             WakeTimer& timer) const {
  const auto plan = plan_for(files, record, timer);
  const auto guest = co_await bring_up(backend, plan, record, timer);
  const auto identity = identity_of(record, plan.has_memory, std::move(provision));
  co_await within(boot_patience, "mounting the machine's disk", guest->call(identity));
  timer.lap(&Wake::mount);
  co_return guest;
}

Task<std::shared_ptr<Guest>> Launcher::start_ahead(Backend& backend, Files files, Record record,
                                                   wire::Provision provision, Bytes slot_size) const {
  auto identity = identity_of(record, false, std::move(provision));
  identity.is_ahead = true;
  identity.expects_memory = record.spec.memory != MemoryAccess::none;
  co_await offload([&] {
    make_private_folders(files.folder);
    write_file(files.spare_mark(), record.backend);
    if (identity.expects_memory) make_blank_file(files.memory(), slot_size);
  });
  WakeTimer unused;
  auto guest = co_await bring_up(backend, plan_for(files, record, unused), record, unused);
  bool is_ready = false;
  const auto prepare = [&]() -> Task<> {
    co_await within(boot_patience, "mounting the spare's disk", guest->call(identity));
    if (identity.expects_memory) co_await offload([&] { fs::rename(files.memory(), files.memory_slot()); });
    // All that claim() and a first command will ask of it.
    identity.provision = {};
    co_await guest->call(wire::Rebirth{identity, record.boot.value()});
    for (int round = 0; round < 2; ++round) co_await warm_up(guest);
    is_ready = true;
  };
  const auto tidy = [&]() -> Task<> {
    if (!is_ready) co_await guest->close();
  };
  co_await finally(prepare(), tidy());
  co_return guest;
}

Task<> Launcher::claim(Guest& spare, Files files, Record record, WakeTimer& timer) {
  const bool has_memory = fs::exists(files.memory());
  co_await offload([&] {
    if (has_memory) {
      // What runs the machine has the slot open, so the bytes go there, and then the name.
      fill_sparse(files.memory(), files.memory_slot());
      sync_path(files.memory_slot());
      fs::rename(files.memory_slot(), files.memory());
    }
    fs::remove(files.memory_slot());
    remove_durably(files.spare_mark());
  });
  timer.lap(&Wake::disks);
  const wire::Rebirth identity{identity_of(record, has_memory, {}), record.boot.value()};
  co_await within(boot_patience, "taking the spare", spare.call(identity));
  timer.lap(&Wake::mount);
}

Task<std::shared_ptr<Guest>> Launcher::resume(Backend& backend, Files files, Record record, WakeTimer& timer) const {
  if (backend.info().capabilities.frees_ram_when_paused) {
    co_return co_await restore_and_reach(backend, plan_for(files, record, timer), files, record.boot.value(), timer);
  }
  auto guest = co_await reach(backend, files, record.boot.value(), wake_patience);
  book_greeting(timer, *guest);
  co_return guest;
}

Task<std::shared_ptr<Guest>> Launcher::revive(Backend& backend, Files files, Record record, Files source, BootId former,
                                              wire::Provision provision, WakeTimer& timer) const {
  const auto plan = plan_for(files, record, timer);
  const wire::Rebirth rebirth{identity_of(record, plan.has_memory, std::move(provision)), record.boot.value()};
  return restore_and_reach(backend, plan, source, former, timer, rebirth);
}

/// As far as a guest with no identity.
Task<std::shared_ptr<Guest>> Launcher::bring_up(Backend& backend, Plan plan, Record record, WakeTimer& timer) const {
  if (record.generation == 0 && !record.source) co_await make_disk(plan.files, record.spec.disk);
  if (backend.info().capabilities.frees_ram_when_paused && !record.spec.cold) {
    if (auto guest = co_await start_from_template(backend, plan, record.boot.value(), timer)) co_return guest;
  }
  timer.lap(&Wake::disks);
  auto guest = co_await boot(backend, plan, record.boot.value());
  book_greeting(timer, *guest);
  co_return guest;
}

Task<> Launcher::make_disk(Files files, Bytes size) const {
  const auto blank = co_await cache_.make("disk", std::to_string(size.count), [size](const fs::path& folder) {
    return offload([=] { format_disk(folder / "disk", size); });
  });
  co_await offload([&] {
    make_private_folders(files.folder);
    copy_sparse(blank / "disk", files.disk());
    sync_path(files.disk());
    sync_path(files.folder);
  });
}

/// A guest that has booted and mounted the base image, but has no identity, disk or volumes.
Task<fs::path> Launcher::make_template(Backend& backend, Plan plan) const {
  const auto inputs =
      fmt::format("{}; init {}; image {}; {} cpus; {} bytes", co_await backend.fingerprint(),
                  image::init_digest().sha256, plan.base.filename().string(), plan.cpus, plan.ram.count);
  co_return co_await cache_.make("template", inputs, [&](const fs::path& folder) {
    log::info("booting a template with {} CPUs and {} of RAM", plan.cpus, to_string(plan.ram));
    const Plan blank{"template", {folder}, plan.cpus, plan.ram, plan.base, {}, true};
    return finally(boot_and_save(backend, blank), backend.destroy(blank.files));
  });
}

/// Gives nothing if the template is damaged. It is then thrown away, and the next start makes another.
Task<std::shared_ptr<Guest>> Launcher::start_from_template(Backend& backend, Plan plan, BootId boot,
                                                           WakeTimer& timer) const {
  const Files source{co_await make_template(backend, plan)};
  try {
    co_return co_await restore_and_reach(backend, plan, source, boot, timer);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::no_space) throw;
    log::warn("the template {} is unusable: {}{}", source.folder.string(), error.what(), last_words(plan.files));
  }
  co_await backend.destroy(plan.files);
  co_await offload([&] { cache_.discard(source.folder); });
  co_return nullptr;
}

}  // namespace roost::machine
