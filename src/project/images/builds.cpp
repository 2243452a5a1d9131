#include "project/images/builds.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "image/debian.hpp"
#include "project/images/maker.hpp"
#include "project/images/registry.hpp"

namespace roost::project {
namespace {

using store::Transaction;

constexpr Duration longest_build = 6h;
constexpr Duration remembered_for = 1h;
constexpr Duration collection_interval = 1h;

void require_writable(const image::ImageStore& store) {
  if (::access(store.root().c_str(), W_OK) < 0)
    fail(ErrorKind::forbidden, "this server may only read the image store {}", store.root().string());
}

}  // namespace

struct ImageBuilds::Build {
  BuildInfo info;
  UserId owner;
  Order order;
  SetupLog log;
  std::optional<ScratchFolder> upload;
  bool is_cancelled = false;
  Time ended_at;
  Condition changed;

  bool has_ended() const { return info.state == BuildState::done || info.state == BuildState::failed; }
};

store::Schema ImageBuilds::schema() {
  return {"builds", {R"(
    CREATE TABLE build_machines (
      machine_id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      build_id TEXT NOT NULL);
  )"}};
}

Task<> ImageBuilds::run() {
  const auto tidy = [&]() -> Task<> {
    for (;; co_await sleep_for(collection_interval)) {
      try {
        co_await remove_machines(std::nullopt);
        co_await collect();
      } catch (const Error& error) {
        log::warn("cannot collect unused images: {}", error.what());
      }
    }
  };
  co_await finally(tidy(), background_.close());
}

BuildInfo ImageBuilds::begin(const identity::Caller& caller, Order order) {
  order.validate();
  require_writable(services_.images);
  std::erase_if(builds_, [](const auto& one) {
    return one.second->has_ended() && one.second->ended_at < now() - remembered_for;
  });
  for (const auto& [id, earlier] : builds_) {
    if (earlier->order.name != order.name) continue;
    earlier->is_cancelled = true;
    earlier->changed.notify();
  }
  const auto build = std::make_shared<Build>();
  build->info = {BuildId::generate(), order.name, order.needs_archive() ? BuildState::waiting : BuildState::running};
  build->owner = caller.user;
  build->order = std::move(order);
  builds_[build->info.id] = build;
  background_.spawn(see_through(build));
  return build->info;
}

ImageBuilds::Held ImageBuilds::find(const UserId& owner, const BuildId& id) const {
  const auto found = builds_.find(id);
  if (found != builds_.end() && found->second->owner == owner) return found->second;
  fail(ErrorKind::not_found, "there is no build {}; a build ends with the server that runs it", id);
}

Task<BuildInfo> ImageBuilds::take_archive(UserId owner, BuildId id, ByteSource& archive) {
  const auto build = find(owner, id);
  const auto require_waiting = [&] {
    if (build->info.state != BuildState::waiting) fail(ErrorKind::conflict, "build {} waits for no archive", id);
  };
  require_waiting();
  auto folder = services_.images.scratch();
  co_await save(archive, folder.path() / "archive", Maker::room(services_), "the archive");
  require_waiting();
  build->upload.emplace(std::move(folder));
  build->info.state = BuildState::running;
  build->changed.notify();
  co_return build->info;
}

BuildInfo ImageBuilds::describe(const Build& build, std::int64_t offset) {
  auto info = build.info;
  auto bytes = build.log.since(offset);
  const auto unfinished = build.has_ended() ? 0 : incomplete_utf8_tail(bytes);
  bytes.remove_suffix(unfinished);
  info.log = to_utf8(bytes);
  info.offset = build.log.size() - static_cast<std::int64_t>(unfinished);
  return info;
}

Task<BuildInfo> ImageBuilds::follow(UserId owner, BuildId id, std::optional<std::int64_t> offset) {
  const auto build = find(owner, id);
  for (const auto deadline = Clock::now() + 20s; Clock::now() < deadline; co_await sleep_for(100ms)) {
    if (build->has_ended() || build->log.size() != offset) break;
  }
  co_return describe(*build, offset.value_or(0));
}

Task<BuildInfo> ImageBuilds::cancel(UserId owner, BuildId id) {
  const auto build = find(owner, id);
  build->is_cancelled = true;
  build->changed.notify();
  while (!build->has_ended()) co_await build->changed.wait();
  co_return describe(*build, build->log.size());
}

Task<> ImageBuilds::see_through(Held build) {
  const auto until_cancelled = [&]() -> Task<> {
    while (!build->is_cancelled) co_await build->changed.wait();
    fail(ErrorKind::conflict, "it was cancelled, or another build of {} began", build->order.name);
  };
  const auto clear_up = [&]() -> Task<> {
    build->upload.reset();
    co_await remove_machines(build->info.id);
    co_await collect();
  };
  try {
    co_await finally(race(within(longest_build, "the build", carry_out(*build)), until_cancelled()), clear_up());
  } catch (const Error& error) {
    if (!build->info.image) build->info.error = error.what();
  } catch (const fs::filesystem_error& error) {
    if (!build->info.image) build->info.error = error.what();
  }
  build->info.state = build->info.image ? BuildState::done : BuildState::failed;
  build->ended_at = now();
  build->changed.notify();
}

Task<> ImageBuilds::carry_out(Build& build) {
  while (build.info.state == BuildState::waiting) co_await build.changed.wait();
  Maker maker(services_, build.owner, build.order, build.log, [&](Transaction& sql, const machine::Record& machine) {
    sql.execute("INSERT INTO build_machines (machine_id, owner_id, build_id) VALUES (?, ?, ?)", machine.id,
                machine.owner, build.info.id);
  });
  const auto made = co_await maker.make(build.upload ? std::optional(build.upload->path() / "archive") : std::nullopt);
  crash_point("image-made");

  // Until it has its name, the collector would take its running state for that of an image that is gone.
  const auto turn = co_await naming_.lock();
  co_await maker.try_out(made);
  const auto name = [&]() -> Task<> {
    co_await services_.sharing.name(made);
    co_await offload([&] { image::name_image(services_.images, made); });
    build.info.image = made;
  };
  co_await uncancellable(name());
}

/// With no build, those of all builds that this server does not know.
Task<> ImageBuilds::remove_machines(std::optional<BuildId> build) {
  const auto rows = co_await services_.database.read(
      [](Transaction& sql) { return sql.query("SELECT machine_id, owner_id, build_id FROM build_machines"); });
  for (const auto& row : rows) {
    if (build ? row.get<BuildId>(2) != *build : builds_.contains(row.get<BuildId>(2))) continue;
    const auto id = row.get<MachineId>(0);
    if (const auto machine = services_.machines.find(row.get<UserId>(1), id))
      co_await machine->remove("its build ended");
    co_await services_.database.write(
        [&](Transaction& sql) { sql.execute("DELETE FROM build_machines WHERE machine_id = ?", id); });
  }
}

Task<image::Collected> ImageBuilds::remove_image(std::string name) {
  if (name == image::default_image) fail(ErrorKind::invalid, "the default image cannot be removed");
  require_writable(services_.images);
  co_await services_.sharing.remove_name(name);
  if (!co_await offload([&] { return image::remove_name(services_.images, name); }))
    fail(ErrorKind::not_found, "there is no image '{}'; `roost image ls` lists them", name);
  co_return co_await collect();
}

Task<image::Collected> ImageBuilds::collect() {
  const auto turn = co_await naming_.lock();
  const image::Pins pins(services_.images, services_.machines.folder());
  const auto settled = co_await offload([&] { return pins.settled(); });
  const auto needed = co_await services_.machines.needed_blobs();
  co_await services_.sharing.keep_only(needed);
  co_return co_await offload([&] {
    if (::access(services_.images.root().c_str(), W_OK) == 0) pins.replace(settled, needed);
    return image::collect(services_.images, services_.cache);
  });
}

}  // namespace roost::project
