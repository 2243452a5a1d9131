#include "machine/launcher.hpp"

#include "base/digest.hpp"
#include "base/log.hpp"
#include "image/initramfs.hpp"
#include "machine/backend/supervisor.hpp"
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

wire::Attach identity_of(const Record& record, const Plan& plan, wire::Provision provision) {
  return {sha256(record.id.str()).substr(0, 32), record.spec.volumes, record.spec.process_limit(), std::move(provision),
          plan.has_memory};
}

}  // namespace

Task<std::shared_ptr<Guest>> reach(Backend& backend, Files files, BootId boot, Duration patience,
                                   std::optional<wire::Rebirth> rebirth) {
  try {
    co_return co_await within(patience, "its answer",
                              Guest::connect(co_await backend.connect(files), boot, std::move(rebirth)));
  } catch (const Error& error) {
    fail(ErrorKind::unavailable, "the machine did not come up: {}{}", error.what(), last_words(files));
  }
}

Plan Launcher::plan_for(const Files& files, const Record& record) const {
  Plan plan{record.id.str(), files, record.spec.cpus, record.spec.ram, images_.path(record.base)};
  for (const auto& volume : record.volumes) plan.volumes.push_back(images_.path(volume));
  plan.has_memory = fs::exists(files.memory());
  return plan;
}

Task<std::shared_ptr<Guest>> Launcher::start(Backend& backend, Files files, Record record,
                                             wire::Provision provision) const {
  const auto plan = plan_for(files, record);
  if (record.generation == 0 && !record.source) co_await make_disk(files, record.spec.disk);

  std::shared_ptr<Guest> guest;
  if (backend.info().capabilities.frees_ram_when_paused && !record.spec.cold) {
    guest = co_await start_from_template(backend, plan, record.boot.value());
  }
  if (!guest) guest = co_await boot(backend, plan, record.boot.value());
  const auto identity = identity_of(record, plan, std::move(provision));
  co_await within(boot_patience, "mounting the machine's disk", guest->call(identity));
  co_return guest;
}

Task<std::shared_ptr<Guest>> Launcher::resume(Backend& backend, Files files, Record record) const {
  if (backend.info().capabilities.frees_ram_when_paused) co_await backend.restore(plan_for(files, record), files);
  co_return co_await reach(backend, files, record.boot.value(), wake_patience);
}

Task<std::shared_ptr<Guest>> Launcher::revive(Backend& backend, Files files, Record record, Files source, BootId former,
                                              wire::Provision provision) const {
  const auto plan = plan_for(files, record);
  const wire::Rebirth rebirth{identity_of(record, plan, std::move(provision)), record.boot.value()};
  co_await backend.restore(plan, source);
  co_return co_await reach(backend, files, former, wake_patience, rebirth);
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
Task<std::shared_ptr<Guest>> Launcher::start_from_template(Backend& backend, Plan plan, BootId boot) const {
  const Files source{co_await make_template(backend, plan)};
  try {
    co_await backend.restore(plan, source);
    co_return co_await reach(backend, plan.files, boot, wake_patience);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::no_space) throw;
    log::warn("the template {} is unusable: {}{}", source.folder.string(), error.what(), last_words(plan.files));
  }
  co_await backend.destroy(plan.files);
  co_await offload([&] { cache_.discard(source.folder); });
  co_return nullptr;
}

}  // namespace roost::machine
