// How a project's checkpoint is made, and how tasks start from it.

#include "base/log.hpp"
#include "project/checkout.hpp"
#include "project/github/github.hpp"
#include "project/projects.hpp"

namespace roost::project {
namespace {

using store::Transaction;

constexpr Duration longest_setup = 2h;

std::string failure_of(std::string_view what, std::string_view why, const SetupLog& log) {
  const auto lines = log.last_lines();
  return fmt::format("{} failed: {}{}{}", what, why, lines.empty() ? "" : ". Its log ends with:\n", lines);
}

/// Gives the failure, if there is one. That does not end the task, which may be there to mend the lock file.
Task<std::optional<std::string>> set_up_in_task(std::shared_ptr<machine::Machine> machine, Definition definition) {
  SetupLog log;
  try {
    co_await within(longest_setup, "the setup", run_setup(machine, definition, log));
    co_return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::gone || error.kind() == ErrorKind::disconnected) throw;
    co_return failure_of("the task goes on, though the project's setup", error.what(), log);
  }
}

}  // namespace

void Projects::add_to(machine::Hooks& hooks) {
  hooks.find_source = std::bind_front(&Projects::source_for, this);
  hooks.on_start = [this, earlier = hooks.on_start](const std::shared_ptr<machine::Machine>& machine) {
    earlier(machine);
    // At its first start it has yet to fetch, and catch_up() follows.
    if (machine->record().outfit.project && machine->record().generation > 1) background_.spawn(restart(machine));
  };
}

Task<> Projects::run() {
  for (const auto& [id, one] : projects_) {
    if (one->standing.machine && !one->is_running) begin_setup(one);
  }
  return finally(forever(), background_.close());
}

/// One that runs already begins again.
void Projects::begin_setup(const Held& project) {
  ++project->version;
  project->log = {};
  project->changed.notify();
  if (!std::exchange(project->is_running, true)) background_.spawn(keep_setting_up(project));
}

Task<> Projects::keep_setting_up(Held project) {
  for (int version = -1; !project->is_removed && std::exchange(version, project->version) != project->version;) {
    const auto until_outdated = [&]() -> Task<> {
      while (project->version == version) co_await project->changed.wait();
    };
    std::optional<std::string> failure;
    try {
      co_await remove_setup_machine(*project);
      project->log = {};
      co_await race(within(longest_setup, "the setup", set_up(*project)), until_outdated());
    } catch (const Error& error) {
      failure = error.what();
    }
    try {
      co_await remove_setup_machine(*project);
      project->standing.machine.reset();
      project->standing.error = failure;
      co_await save_standing(*project, project->standing);
    } catch (const Error& error) {
      log::warn("project {}: {}", project->id, error.what());
    }
  }
  project->is_running = false;
  project->changed.notify();
}

Task<> Projects::set_up(Project& project) {
  const auto definition = project.definition;
  const auto terms = terms_of(project);
  const auto made_for = fingerprint(definition);
  std::optional<gateway::Repository> repository;
  if (definition.repo) {
    auto parsed = gateway::Repository::parse(*definition.repo);
    parsed.secret = definition.repo_secret;
    parsed.base = definition.branch;
    parsed.reaches_private = terms.reaches_private;
    repository = co_await github_.complete(project.owner, parsed);
  }

  auto spec = definition.shape();
  spec.memory = machine::MemoryAccess::none;
  auto record = co_await services_.machines.prepare(project.owner, spec);
  terms.add_to(record.outfit);
  record.outfit.project.reset();
  auto standing = project.standing;
  standing.machine = record.id;
  co_await save_standing(project, standing);

  auto& policies = services_.gateway.policies();
  const auto machine = co_await services_.machines.launch(record, [&](Transaction& sql, const machine::Record& made) {
    terms.add_rules(policies, sql, made);
    if (repository) policies.grant_repository(sql, made.owner, made.id, *repository);
    if (definition.egress) policies.store_level(sql, made.owner, made.id, gateway::parse_level(*definition.egress));
  });
  const auto held = machine->hold();
  if (repository) {
    project.log.append(fmt::format("Cloning {}\n", repository->url));
    if (const auto warning = co_await check_out(machine, *repository)) project.log.append(*warning + "\n");
  }
  co_await run_setup(machine, definition, project.log);
  co_await machine->stop("its setup is done");

  const auto keep = [&]() -> Task<> {
    const auto made = co_await machine->checkpoint(project.id.str(), definition.name);
    const auto others = co_await services_.machines.checkpoints().held_by(project.owner, project.id.str());
    co_await save_standing(project, {made.id, made_for, made.created_at, {}, record.id}, [&](Transaction& sql) {
      for (const auto& other : others) {
        if (other.id != made.id) machine::Checkpoints::release(sql, other.id);
      }
    });
  };
  co_await uncancellable(keep());
}

Task<> Projects::remove_setup_machine(Project& project) {
  const auto& id = project.standing.machine;
  if (const auto machine = id ? services_.machines.find(project.owner, *id) : nullptr) {
    co_await machine->remove("its setup has ended");
  }
}

Task<> Projects::save_standing(Project& project, Standing standing, store::Work also) {
  const auto text = replace_all(to_utf8(project.log.since(0)), std::string_view("\0", 1), " ");
  co_await services_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE projects SET standing = ?, log = ? WHERE id = ?", standing, text, project.id);
    if (also) also(sql);
    sql.after_commit([&] { project.standing = standing; });
  });
}

Task<machine::Checkpoint> Projects::source_for(machine::Record machine) {
  auto one = find(machine.outfit.project);
  if (one && !is_prepared(*one)) {
    if (!one->is_running) begin_setup(one);
    while (one->is_running) co_await one->changed.wait();
    one = find(machine.outfit.project);
  }
  if (!one) fail(ErrorKind::unavailable, "the task's project was removed, so it cannot have a new machine");

  const auto what = fmt::format("the setup of the project {}", one->definition.name);
  const auto id = one->standing.checkpoint;
  if (!id || !is_prepared(*one))
    fail(ErrorKind::unavailable, "{}", failure_of(what, one->standing.error.value_or("its image changed"), one->log));
  const auto checkpoint = co_await services_.machines.checkpoints().find(*id);
  if (!checkpoint) fail(ErrorKind::unavailable, "{} has just run again; try once more", what);
  // The host mounts a container's disk, and must never mount one that a VM wrote.
  if ((checkpoint->backend == "container") != (machine.backend == "container"))
    fail(ErrorKind::unavailable, "{} ran on another backend than this task's; start a new task", what);
  co_return *checkpoint;
}

Task<> Projects::catch_up(std::shared_ptr<machine::Machine> machine, std::optional<std::string> base,
                          std::function<Task<>(std::string)> tell) {
  const auto one = find(machine->record().outfit.project);
  if (!one) co_return co_await hand_over(machine);
  const auto definition = one->definition;
  if (definition.repo && !definition.setup.empty() && !co_await is_set_up(machine, definition)) {
    co_await tell("lock files have changed since the project's setup, so it runs again");
    if (const auto failure = co_await set_up_in_task(machine, definition)) co_await tell(*failure);
    // Only now, so that this task does not share the host with it.
    if (base == definition.branch && !one->is_running && find(one->id)) begin_setup(one);
  }
  co_await hand_over(machine);
  if (!definition.start.empty()) co_await run_start(machine, co_await machine->use(), definition.start);
}

Task<> Projects::restart(std::shared_ptr<machine::Machine> machine) {
  const auto one = find(machine->record().outfit.project);
  const auto link = machine->link();
  try {
    if (one && link && !one->definition.start.empty()) co_await run_start(machine, *link, one->definition.start);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disconnected) log::warn("machine {}: {}", machine->record().id, error.what());
  }
}

}  // namespace roost::project
