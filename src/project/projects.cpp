#include "project/projects.hpp"

#include "base/digest.hpp"

namespace roost::project {

using store::Transaction;

store::Schema Projects::schema() {
  return {"project", {R"(
    CREATE TABLE projects (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      definition TEXT NOT NULL,
      reaches_private BIGINT NOT NULL,
      created_at BIGINT NOT NULL,
      standing TEXT NOT NULL DEFAULT '{}',
      log TEXT NOT NULL DEFAULT '',
      UNIQUE (owner_id, name));
  )"}};
}

Task<> Projects::open() {
  const auto rows = co_await services_.database.read([](Transaction& sql) {
    return sql.query("SELECT id, owner_id, definition, reaches_private, created_at, standing, log FROM projects");
  });
  for (const auto& row : rows) {
    const auto one = std::make_shared<Project>();
    row.read(one->id, one->owner, one->definition, one->reaches_private, one->created_at, one->standing);
    one->log.append(row.get<std::string>(6));
    projects_.emplace(one->id, one);
  }
}

void Projects::check(const UserId& owner, const Definition& definition) const {
  definition.validate();
  if (!services_.images.find_image(definition.image))
    fail(ErrorKind::invalid, "there is no image '{}'; `roost image ls` lists them", printable(definition.image, 80));
  services_.machines.hosts().require_room(definition.shape());
  auto names = definition.secrets.value_or(std::vector<std::string>());
  if (definition.repo_secret) names.push_back(*definition.repo_secret);
  for (const auto& name : names) {
    if (std::ranges::none_of(services_.secrets.of(owner), [&](const auto& one) { return one->info.name == name; }))
      fail(ErrorKind::invalid, "there is no secret '{}'; `roost secret ls` lists them", printable(name, 80));
  }
}

Task<ProjectInfo> Projects::add(identity::Caller caller, Definition definition) {
  check(caller.user, definition);
  const Held one(new Project{ProjectId::generate(), caller.user, std::move(definition),
                             caller.role == identity::Role::administrator, now()});
  const auto& name = one->definition.name;
  co_await services_.database.write([&](Transaction& sql) {
    if (sql.query_one("SELECT 1 FROM projects WHERE owner_id = ? AND name = ?", one->owner, name))
      fail(ErrorKind::conflict, "there is a project '{0}' already; `roost project set {0}` changes it", name);
    sql.execute(
        "INSERT INTO projects (id, owner_id, name, definition, reaches_private, created_at) VALUES (?, ?, ?, ?, ?, ?)",
        one->id, one->owner, name, one->definition, one->reaches_private, one->created_at);
    sql.after_commit([this, one] {
      projects_.emplace(one->id, one);
      begin_setup(one);
    });
  });
  co_return describe(*one);
}

Task<ProjectInfo> Projects::replace(identity::Caller caller, Definition definition) {
  const auto one = find(caller.user, definition.name);
  check(caller.user, definition);
  const bool reaches_private = caller.role == identity::Role::administrator;
  co_await services_.database.write([&](Transaction& sql) {
    sql.execute("UPDATE projects SET definition = ?, reaches_private = ? WHERE id = ?", definition, reaches_private,
                one->id);
    sql.after_commit([&] {
      one->definition = definition;
      one->reaches_private = reaches_private;
      if (one->is_running || one->standing.error || !is_prepared(*one)) begin_setup(one);
    });
  });
  co_return describe(*one);
}

ProjectInfo Projects::set_up_again(const UserId& owner, const std::string& name) {
  const auto one = find(owner, name);
  begin_setup(one);
  return describe(*one);
}

Task<> Projects::remove(UserId owner, std::string name) {
  const auto one = find(owner, name);
  const auto erase = [&]() -> Task<> {
    one->is_removed = true;
    ++one->version;
    one->changed.notify();
    while (one->is_running) co_await one->changed.wait();
    try {
      co_await services_.database.write([&](Transaction& sql) {
        sql.execute("DELETE FROM projects WHERE id = ?", one->id);
        machine::Checkpoints::release_all(sql, one->id.str());
      });
    } catch (const Error&) {
      one->is_removed = false;
      throw;
    }
    projects_.erase(one->id);
    co_await services_.machines.checkpoints().sweep();
  };
  co_await uncancellable(erase());
}

Projects::Held Projects::find(const UserId& owner, const std::string& name) const {
  for (const auto& [id, one] : projects_) {
    if (one->owner == owner && one->definition.name == name && !one->is_removed) return one;
  }
  fail(ErrorKind::not_found, "there is no project '{}'; `roost project ls` lists them", printable(name, 80));
}

Projects::Held Projects::find(const std::optional<ProjectId>& id) const {
  const auto found = id ? projects_.find(*id) : projects_.end();
  return found == projects_.end() || found->second->is_removed ? nullptr : found->second;
}

ProjectInfo Projects::get(const UserId& owner, const std::string& name) const {
  return describe(*find(owner, name));
}

std::vector<ProjectInfo> Projects::list(const UserId& owner) const {
  std::vector<ProjectInfo> found;
  for (const auto& [id, one] : projects_) {
    if (one->owner == owner) found.push_back(describe(*one));
  }
  return found;
}

Terms Projects::terms_of(const UserId& owner, const std::string& name) const {
  return terms_of(*find(owner, name));
}

Terms Projects::terms_of(const Project& project) {
  const auto& said = project.definition;
  return {project.id, said.name, said.variables, said.secrets, said.allow, project.reaches_private};
}

/// Of all that shapes the disk which the setup leaves.
std::string Projects::fingerprint(const Definition& definition) const {
  const auto image = services_.images.find_image(definition.image).value_or(image::Image());
  const Definition shaping{.repo = definition.repo,
                           .branch = definition.branch,
                           .image = image.root.sha256 + encode(image.config),
                           .disk = definition.disk,
                           .variables = definition.variables,
                           .setup = definition.setup,
                           .watch = definition.watch};
  return sha256(encode(shaping) + services_.machines.backend());
}

bool Projects::is_prepared(const Project& project) const {
  return project.standing.checkpoint && project.standing.made_for == fingerprint(project.definition);
}

bool Projects::is_prepared(const ProjectId& id) const {
  const auto one = find(id);
  return !one || is_prepared(*one);
}

ProjectInfo Projects::describe(const Project& project) const {
  ProjectInfo info{project.definition, project.id, SetupState::running, {}, {}, project.created_at};
  const bool has_checkpoint = is_prepared(project);
  if (has_checkpoint) info.prepared_at = project.standing.prepared_at;
  if (project.is_running) return info;
  info.error = project.standing.error;
  info.state = has_checkpoint ? SetupState::ready : SetupState::outdated;
  if (info.error) info.state = SetupState::failed;
  return info;
}

Task<LogPiece> Projects::read_log(UserId owner, std::string name, std::int64_t offset) {
  const auto one = find(owner, name);
  for (const auto deadline = Clock::now() + 20s; Clock::now() < deadline; co_await sleep_for(100ms)) {
    if (!one->is_running || one->log.size() != offset) break;
  }
  // An offset past the end is from an earlier run.
  auto bytes = one->log.since(offset > one->log.size() ? 0 : offset);
  const auto unfinished = one->is_running ? incomplete_utf8_tail(bytes) : 0;
  bytes.remove_suffix(unfinished);
  const auto info = describe(*one);
  co_return LogPiece{to_utf8(bytes), one->log.size() - static_cast<std::int64_t>(unfinished), info.state, info.error};
}

}  // namespace roost::project
