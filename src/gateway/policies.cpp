#include "gateway/policies.hpp"

#include "identity/audit.hpp"

namespace roost::gateway {
namespace {

using identity::AuditLog;
using store::Transaction;

/// Two rules with the same selector are about the same requests.
std::string selector_of(const RuleSpec& spec) {
  return join({spec.machine.value_or(MachineId()).str(), spec.host, join(spec.methods, ","), spec.path.value_or("")},
              " ");
}

}  // namespace

store::Schema Policies::schema() {
  return {"gateway",
          {R"(
    CREATE TABLE egress_rules (
      id TEXT PRIMARY KEY,
      owner_id TEXT NOT NULL REFERENCES users (id),
      machine_id TEXT REFERENCES machines (id) ON DELETE CASCADE,
      selector TEXT NOT NULL,
      rule TEXT NOT NULL,
      UNIQUE (owner_id, selector));

    CREATE TABLE egress_levels (
      owner_id TEXT NOT NULL REFERENCES users (id),
      machine_id TEXT REFERENCES machines (id) ON DELETE CASCADE,
      level TEXT NOT NULL);

    CREATE TABLE repositories (
      machine_id TEXT PRIMARY KEY REFERENCES machines (id) ON DELETE CASCADE,
      owner_id TEXT NOT NULL REFERENCES users (id),
      repository TEXT NOT NULL);
  )",
           R"(
    CREATE TABLE model_grants (
      machine_id TEXT PRIMARY KEY REFERENCES machines (id) ON DELETE CASCADE,
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      model TEXT NOT NULL);
  )",
           R"(
    CREATE TABLE fences (
      machine_id TEXT PRIMARY KEY REFERENCES machines (id) ON DELETE CASCADE,
      owner_id TEXT NOT NULL REFERENCES users (id),
      fence TEXT NOT NULL);
  )"}};
}

Task<> Policies::open() {
  const auto read = [&](const char* statement) {
    return database_.read([statement](Transaction& sql) { return sql.query(statement); });
  };
  for (const auto& row : co_await read("SELECT owner_id, rule FROM egress_rules")) {
    remember(row.get<UserId>(0), row.get<Rule>(1));
  }
  for (const auto& row : co_await read("SELECT owner_id, machine_id, level FROM egress_levels")) {
    levels_[{row.get<UserId>(0), row.get<std::optional<MachineId>>(1)}] = parse_level(row.get<std::string>(2));
  }
  for (const auto& row : co_await read("SELECT machine_id, repository FROM repositories")) {
    repositories_[row.get<MachineId>(0)] = row.get<Repository>(1);
  }
  for (const auto& row : co_await read("SELECT machine_id, model FROM model_grants")) {
    models_[row.get<MachineId>(0)] = row.get<ModelGrant>(1);
  }
  for (const auto& row : co_await read("SELECT machine_id, fence FROM fences")) {
    fences_[row.get<MachineId>(0)] = row.get<Fence>(1);
  }
}

Policy Policies::policy_for(const UserId& owner, const std::optional<MachineId>& machine,
                            const Destination& destination) const {
  Policy policy{level_of(owner, machine)};
  // Whoever sets one machine to none means that machine to have less than their others.
  const bool is_sealed = machine && policy.level == Level::none && levels_.contains({owner, machine});
  if (const auto rules = rules_.find(owner); rules != rules_.end()) {
    std::ranges::copy_if(rules->second, std::back_inserter(policy.rules), [&](const Rule& rule) {
      const bool applies = rule.machine ? rule.machine == machine : !is_sealed || rule.action == Action::block;
      return applies && rule.pattern.matches(destination);
    });
  }
  const auto* repository = machine ? repository_of(*machine) : nullptr;
  if (repository != nullptr && repository->destination() == destination) policy.repository = *repository;
  const auto* model = machine ? model_of(*machine) : nullptr;
  if (model != nullptr && model->destination() == destination) policy.model = *model;
  policy.fence = machine ? fence_of(*machine) : nullptr;
  return policy;
}

Level Policies::level_of(const UserId& owner, const std::optional<MachineId>& machine) const {
  const auto found = levels_.find({owner, machine});
  if (!machine) return found != levels_.end() ? found->second : Level::packages;
  const auto level = found != levels_.end() ? found->second : level_of(owner, std::nullopt);
  const auto* fence = fence_of(*machine);
  return fence != nullptr ? std::min(level, parse_level(fence->level)) : level;
}

const Fence* Policies::fence_of(const MachineId& machine) const {
  const auto found = fences_.find(machine);
  return found != fences_.end() ? &found->second : nullptr;
}

const Repository* Policies::repository_of(const MachineId& machine) const {
  const auto found = repositories_.find(machine);
  return found != repositories_.end() ? &found->second : nullptr;
}

const ModelGrant* Policies::model_of(const MachineId& machine) const {
  const auto found = models_.find(machine);
  return found != models_.end() ? &found->second : nullptr;
}

std::vector<Rule> Policies::rules_of(const UserId& owner) const {
  const auto found = rules_.find(owner);
  return found != rules_.end() ? found->second : std::vector<Rule>();
}

Task<Rule> Policies::add_rule(identity::Caller caller, RuleSpec spec) {
  spec = spec.normalized();
  if (spec.to) caller.require_administrator();
  const bool reaches_private = caller.role == identity::Role::administrator && spec.action == Action::allow &&
                               (spec.to || HostPattern::parse(spec.host).is_exact());
  co_return co_await database_.write(
      [&](Transaction& sql) { return insert_rule(sql, caller.user, spec, reaches_private); });
}

Rule Policies::insert_rule(Transaction& sql, const UserId& owner, const RuleSpec& spec, bool reaches_private) {
  const auto old =
      sql.query_one("SELECT id FROM egress_rules WHERE owner_id = ? AND selector = ?", owner, selector_of(spec));
  if (old) delete_rule(sql, owner, old->get<RuleId>(0));
  Rule rule{spec, RuleId::generate(), reaches_private, now()};
  sql.execute("INSERT INTO egress_rules (id, owner_id, machine_id, selector, rule) VALUES (?, ?, ?, ?, ?)", rule.id,
              owner, rule.machine, selector_of(spec), rule);
  const identity::AuditEntry entry{.type = "policy",
                                   .decision = "added",
                                   .machine = rule.machine,
                                   .rule = rule.describe(),
                                   .detail = rule.to ? std::optional("served at " + *rule.to) : std::nullopt};
  reaches_private ? AuditLog::append_act(sql, owner, entry) : AuditLog::append(sql, owner, entry);
  sql.after_commit([this, owner, rule] { remember(owner, rule); });
  on_rule_(sql, owner, rule);
  return rule;
}

void Policies::remember(const UserId& owner, Rule rule) {
  rule.pattern = HostPattern::parse(rule.host);
  auto& rules = rules_[owner];
  const auto place = std::ranges::find_if(rules, [&](const Rule& other) { return rule.precedes(other); });
  rules.insert(place, std::move(rule));
  changed_.notify();
}

Task<> Policies::remove_rule(UserId owner, RuleId id) {
  co_await database_.write([&](Transaction& sql) { delete_rule(sql, owner, id); });
}

void Policies::delete_rule(Transaction& sql, const UserId& owner, const RuleId& id) {
  const auto row = sql.query_one("DELETE FROM egress_rules WHERE owner_id = ? AND id = ? RETURNING rule", owner, id);
  if (!row) fail(ErrorKind::not_found, "there is no rule {}; `roost egress ls` lists them", id);
  const auto rule = row->get<Rule>(0);
  AuditLog::append(sql, owner,
                   {.type = "policy", .decision = "removed", .machine = rule.machine, .rule = rule.describe()});
  sql.after_commit([this, owner, id] {
    std::erase_if(rules_[owner], [&](const Rule& one) { return one.id == id; });
    changed_.notify();
  });
}

Task<> Policies::set_level(UserId owner, std::optional<MachineId> machine, std::optional<Level> level) {
  co_await database_.write([&](Transaction& sql) { store_level(sql, owner, machine, level); });
}

void Policies::store_level(Transaction& sql, const UserId& owner, const std::optional<MachineId>& machine,
                           std::optional<Level> level) {
  sql.execute("DELETE FROM egress_levels WHERE owner_id = ? AND COALESCE(machine_id, '') = COALESCE(?, '')", owner,
              machine);
  const auto name = level ? to_string(*level) : "default";
  if (level)
    sql.execute("INSERT INTO egress_levels (owner_id, machine_id, level) VALUES (?, ?, ?)", owner, machine, name);
  AuditLog::append(sql, owner, {.type = "policy", .decision = "set", .machine = machine, .rule = "level " + name});
  sql.after_commit([this, holder = Holder(owner, machine), level] {
    levels_.erase(holder);
    if (level) levels_[holder] = *level;
    changed_.notify();
  });
}

void Policies::grant_repository(Transaction& sql, const UserId& owner, const MachineId& machine,
                                const Repository& repository) {
  sql.execute("INSERT INTO repositories (machine_id, owner_id, repository) VALUES (?, ?, ?)", machine, owner,
              repository);
  AuditLog::append(sql, owner,
                   {.type = "policy",
                    .decision = "added",
                    .machine = machine,
                    .rule = "the session's repository",
                    .detail = fmt::format("{}, branch {}", repository.url, repository.branch)});
  sql.after_commit([this, machine, repository] { repositories_[machine] = repository; });
}

void Policies::store_fence(Transaction& sql, const UserId& owner, const MachineId& machine, const Fence& fence) {
  sql.execute("DELETE FROM fences WHERE machine_id = ?", machine);
  sql.execute("INSERT INTO fences (machine_id, owner_id, fence) VALUES (?, ?, ?)", machine, owner, fence);
  AuditLog::append(sql, owner,
                   {.type = "policy",
                    .decision = "set",
                    .machine = machine,
                    .rule = "the sandbox's network rules",
                    .detail = printable(encode(fence), 600)});
  sql.after_commit([this, machine, fence] {
    fences_[machine] = fence;
    changed_.notify();
  });
}

Task<> Policies::grant_model(UserId owner, MachineId machine, ModelGrant model) {
  if (const auto* old = model_of(machine); old != nullptr && encode(*old) == encode(model)) co_return;
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM model_grants WHERE machine_id = ?", machine);
    sql.execute("INSERT INTO model_grants (machine_id, owner_id, name, model) VALUES (?, ?, ?, ?)", machine, owner,
                model.name, model);
    AuditLog::append(sql, owner,
                     {.type = "policy",
                      .decision = "added",
                      .machine = machine,
                      .rule = "the session's model",
                      .detail = model.url});
    sql.after_commit([this, machine, model] { models_[machine] = model; });
  });
}

void Policies::forget_model(Transaction& sql, const UserId& owner, const std::string& name) {
  for (const auto& row :
       sql.query("DELETE FROM model_grants WHERE owner_id = ? AND name = ? RETURNING machine_id", owner, name)) {
    sql.after_commit([this, machine = row.get<MachineId>(0)] {
      models_.erase(machine);
      changed_.notify();
    });
  }
}

void Policies::forget_shared_model(Transaction& sql, const std::string& name) {
  for (const auto& row : sql.query("SELECT owner_id, model FROM model_grants WHERE name = ?", name)) {
    if (row.get<ModelGrant>(1).is_shared) forget_model(sql, row.get<UserId>(0), name);
  }
}

void Policies::forget_machine(Transaction& sql, const UserId& owner, const MachineId& machine) {
  // The rows go with the machine's own. Its channel closes a moment later, and until then it must not have fewer limits
  // than it had: so it stays sealed until many others have gone.
  sql.after_commit([this, owner, machine] {
    std::erase_if(rules_[owner], [&](const Rule& rule) { return rule.machine == machine; });
    repositories_.erase(machine);
    models_.erase(machine);
    fences_.erase(machine);
    levels_[retired_.emplace_back(owner, machine)] = Level::none;
    for (; retired_.size() > 1000; retired_.pop_front()) levels_.erase(retired_.front());
  });
}

}  // namespace roost::gateway
