// How a session is made: from a request, as a sub-task, or as a fork.

#include "base/digest.hpp"
#include "project/github/github.hpp"
#include "project/projects.hpp"
#include "session/sessions.hpp"

namespace roost::session {
namespace {

using store::Transaction;

std::optional<NewSession> find_repeat(Transaction& sql, const UserId& owner, const IdempotencyKey& key,
                                      const std::string& hash) {
  const auto row = sql.query_one(
      "SELECT request_hash, id, machine_id, agent FROM sessions WHERE owner_id = ? AND idempotency_key = ?", owner,
      key);
  if (!row) return std::nullopt;
  require_same_request(*row, hash);
  return NewSession{row->get<SessionId>(1), row->get<std::optional<MachineId>>(2), row->get<std::string>(3)};
}

/// Without the fields that were not given, so that a field which a release adds does not change it.
std::string hash_of(const SessionRequest& request) {
  auto fields = to_json(request).as_object();
  if (request.machine.memory == machine::Spec().memory && request.machine.memory_folders.empty()) {
    for (const char* name : {"memory_folders", "memory"}) fields["machine"].as_object().erase(name);
  }
  // Erasing moves the last field into the gap, so the order in which the released ones go is part of the hash.
  JsonObject released;
  for (const char* name : {"agent", "machine", "repo", "repo_secret", "egress"}) released[name] = fields[name];
  for (const char* name : {"repo", "repo_secret", "egress"}) {
    if (released[name].is_null()) released.erase(name);
  }
  for (const auto& field : fields) {
    if (!field.value().is_null()) released.emplace(field.key(), field.value());
  }
  return sha256(json_text(released));
}

}  // namespace

Task<NewSession> Sessions::create(identity::Caller caller, SessionRequest request, IdempotencyKey key) {
  const auto& owner = caller.user;
  if (request.agent.empty()) request.agent = services_.agents.usual();
  const auto hash = hash_of(request);
  // First, so that a repeat gets its reply even when a new request would be refused.
  const auto repeat =
      co_await services_.database.read([&](Transaction& sql) { return find_repeat(sql, owner, key, hash); });
  if (repeat) co_return *repeat;

  const auto id = SessionId::generate();
  fill_from_project(owner, request);
  const auto grants = co_await grants_for(caller, id, request);
  const Facts facts{id, owner, request.agent, {}, request.machine, grants};
  co_return co_await insert(facts, static_cast<const Options&>(request), request.needs_machine.value_or(false), key,
                            hash);
}

Task<NewSession> Sessions::create_child(Facts parent, Options options, std::string key) {
  auto child = std::move(parent);
  child.parent = std::exchange(child.id, SessionId::generate());
  child.machine_spec.disposable = true;
  if (child.grants.repository) child.grants.repository->branch = "roost/" + child.id.str();
  return insert(std::move(child), std::move(options), false, std::move(key), "");
}

Task<NewSession> Sessions::insert(Facts facts, Options options, bool needs_machine, IdempotencyKey key,
                                  std::string hash) {
  const auto& owner = facts.owner;
  const auto agent = services_.agents.find(facts.agent);
  co_await agent->check_options(owner, options);
  // A machine that is made later is checked now, without what its agent has yet to install.
  const auto plain = facts.machine_spec;
  const bool has_machine = co_await agent->equip(owner, facts.machine_spec, needs_machine);
  auto checked = facts.machine_spec;
  checked.validate();
  if (!has_machine) checked.volumes = plain.volumes;
  using enum machine::Machines::Spare;
  const auto machine =
      co_await services_.machines.prepare(owner, checked, has_machine && !facts.grants.project ? wanted : unwanted);

  co_return co_await services_.database.write([&](Transaction& sql) {
    if (const auto raced = find_repeat(sql, owner, key, hash)) return *raced;
    return insert_row(sql, facts, options, has_machine ? std::optional(machine) : std::nullopt, key, hash);
  });
}

NewSession Sessions::insert_row(Transaction& sql, const Facts& facts, const Options& options,
                                const std::optional<machine::Record>& machine, const IdempotencyKey& key,
                                const std::string& hash) {
  NewSession session{facts.id, machine ? std::optional(machine->id) : std::nullopt, facts.agent};
  if (machine) services_.insert_machine(sql, *machine, facts.grants);
  const auto time = now();
  sql.execute(
      "INSERT INTO sessions (id, owner_id, agent, machine_id, machine_spec, grants, options, parent_id,"
      " idempotency_key, request_hash, created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      session.id, facts.owner, facts.agent, session.machine, facts.machine_spec, facts.grants, options, facts.parent,
      key, hash, time, time);
  sql.after_commit([this, owner = facts.owner] { services_.log.note_milestone(owner); });
  return session;
}

Task<NewSession> Sessions::fork(UserId owner, SessionId id, std::optional<CheckpointId> checkpoint,
                                IdempotencyKey key) {
  const auto hash = sha256(fmt::format("fork {} {}", id, checkpoint.value_or(CheckpointId())));
  const auto repeat =
      co_await services_.database.read([&](Transaction& sql) { return find_repeat(sql, owner, key, hash); });
  if (repeat) co_return *repeat;
  const auto parent = co_await workplace(owner, id);
  if (!parent.machine) fail(ErrorKind::conflict, "session {} has no machine to fork", id);

  Facts facts{SessionId::generate(), owner, parent.info.agent, {}, parent.machine->record().spec, parent.grants};
  if (facts.grants.repository) facts.grants.repository->branch = "roost/" + facts.id.str();
  const auto restrict = project::restrictions_of(services_.gateway.policies(), parent.machine->record());
  const auto record = co_await services_.machines.prepare_fork(parent.machine, checkpoint);
  const auto made = co_await services_.database.write([&](Transaction& sql) {
    if (const auto raced = find_repeat(sql, owner, key, hash)) {
      if (!checkpoint) machine::Checkpoints::release(sql, record.source.value());
      return *raced;
    }
    auto session = insert_row(sql, facts, parent.info, record, key, hash);
    restrict(sql, record);
    const auto text = fmt::format("this session's machine is a fork of that of session {}", id);
    services_.log.append(sql, session.id, std::nullopt, {"notice", JsonObject{{"text", text}}});
    return session;
  });
  try {
    if (const auto machine = services_.machines.find(owner, record.id)) co_await machine->use(machine::Patience::none);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its first turn tries again, and tells of a failure
  }
  co_return made;
}

void Sessions::fill_from_project(const UserId& owner, SessionRequest& request) const {
  if (!request.project) return;
  if (request.repo) fail(ErrorKind::invalid, "a task has its project's repository, so give project or repo");
  const auto project = services_.projects.get(owner, *request.project);
  request.machine = project.shape(request.machine);
  request.repo = project.repo;
  if (!request.repo_secret) request.repo_secret = project.repo_secret;
  if (!request.branch) request.branch = project.branch;
  if (!request.egress) request.egress = project.egress;
}

Task<Grants> Sessions::grants_for(identity::Caller caller, SessionId id, SessionRequest request) const {
  Grants grants{.level = request.egress};
  if (request.project) grants.project = services_.projects.terms_of(caller.user, *request.project);
  if (request.branch && !request.repo) fail(ErrorKind::invalid, "branch needs a repository");
  if (request.branch) project::check_branch(*request.branch);
  if (request.egress) gateway::parse_level(*request.egress);
  if (request.repo_secret && !request.repo) fail(ErrorKind::invalid, "repo_secret needs repo");
  if (!request.repo) co_return grants;

  auto& repository = grants.repository.emplace(gateway::Repository::parse(*request.repo));
  repository.secret = request.repo_secret;
  repository.branch = "roost/" + id.str();
  repository.base = request.branch;
  repository.reaches_private = caller.role == identity::Role::administrator;
  const auto bound = services_.gateway.credentials().bound_to(caller.user, repository.destination());
  if (repository.secret &&
      std::ranges::none_of(bound, [&](const auto& one) { return one->info.name == repository.secret; })) {
    fail(ErrorKind::invalid, "no secret '{}' is bound to {}; `roost secret ls` lists them",
         printable(*repository.secret, 70), to_string(repository.destination()));
  }
  grants.repository = co_await services_.github.complete(caller.user, repository);
  co_return grants;
}

}  // namespace roost::session
