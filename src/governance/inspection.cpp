#include "governance/inspection.hpp"

#include <sys/utsname.h>

namespace roost::governance {
namespace {

using machine::Record;
using store::Transaction;

struct SessionFacts {
  SessionId id;
  std::string agent;
  Bytes size;
};

std::string until_removed(std::string_view by, Duration kept_for, std::string_view after) {
  return fmt::format("until {}{}", by,
                     kept_for > 0s ? fmt::format(", or {} after {}", to_string(kept_for), after) : "");
}

std::vector<Store> stores_of(const Services& services, const machine::Machine& machine,
                             const std::vector<machine::Checkpoint>& checkpoints) {
  const auto& record = machine.record();
  const auto size_of = [&](machine::Part part) { return machine.size_of(part).value_or(Bytes{}); };
  const auto copy =
      record.copy ? fmt::format("in the object store, encrypted, as of {}", to_string(record.copy->time)) : "";
  const bool is_archived = record.state == machine::State::archived;
  const auto disk_life = record.expires_at
                             ? "until " + to_string(*record.expires_at)
                             : until_removed("it is removed", services.retention.keep_disks, "its last use");
  const bool has_ram_file = machine.info().capabilities.frees_ram_when_paused;
  Bytes checkpoints_size;
  for (const auto& one : checkpoints) checkpoints_size += one.size;
  return {{"disk", is_archived ? copy : "a file on the host" + (record.copy ? ", and " + copy : ""),
           is_archived ? machine.stored_size() : size_of(machine::Part::disk), disk_life},
          {"processes", has_ram_file ? "a RAM file on the host, while it is paused" : "the host's RAM",
           has_ram_file ? std::optional(size_of(machine::Part::ram)) : std::nullopt,
           until_removed("it stops", services.policy.idle_stop, "it paused")},
          {"checkpoints", fmt::format("{} on the host", checkpoints.size()), checkpoints_size, "as long as the disk"}};
}

Placement placement_of(const machine::MachineInfo& info) {
  utsname host{};
  ::uname(&host);
  using enum machine::Isolation;
  return {info, info.worker.value_or(host.nodename),
          info.isolation == container ? "a container, which shares the host's kernel"
          : info.isolation == kvm     ? "a virtual machine with its own kernel, on KVM"
                                      : "an emulated virtual machine with its own kernel, in a confined process"};
}

void add_network(const Services& services, const Record& record, Control& control) {
  const auto& policies = services.gateway.policies();
  auto level = policies.level_of(record.owner, record.id);
  const auto* fence = policies.fence_of(record.id);
  if (fence != nullptr) {
    level = std::min(level, gateway::parse_level(fence->level));
    for (const auto& network : fence->closed)
      control.blocked.push_back(network + (fence->open.empty() ? "" : ", but for " + join(fence->open, " ")));
  }
  control.level = gateway::to_string(level);
  for (const auto& rule : policies.rules_of(record.owner)) {
    if (rule.machine.value_or(record.id) != record.id) continue;
    const auto text = fmt::format("{} {}{}", join(rule.methods, ","), rule.host, rule.path.value_or(""));
    (rule.action == gateway::Action::allow ? control.reachable : control.blocked).emplace_back(trim(text));
  }
  if (const auto* repository = policies.repository_of(record.id))
    control.reachable.push_back(repository->url + " (its repository)");
  if (const auto* model = policies.model_of(record.id)) control.reachable.push_back(model->url + " (its model)");
  if (level != gateway::Level::packages) return;
  auto registries = record.outfit.mirrors;
  for (const auto& [tool, urls] : services.gateway.packages().registries())
    registries.insert(registries.end(), urls.begin(), urls.end());
  std::set<std::string> hosts;
  for (const auto& text : registries) {
    if (const auto url = http::parse_url(text)) hosts.insert(url->authority);
  }
  for (const auto& host : hosts) control.reachable.push_back(host + " (downloads)");
}

/// Those for which it holds a stand-in, and any other that the gateway has sent for it.
std::vector<SecretUse> secrets_of(const Services& services, const Record& record,
                                  const std::vector<identity::AuditRecord>& recent) {
  const auto* model = services.gateway.policies().model_of(record.id);
  std::vector<SecretUse> uses;
  for (const auto& secret : services.secrets.of(record.owner)) {
    const auto& info = secret->info;
    const auto names_it = [&](const auto& names) { return std::ranges::count(names, info.name) > 0; };
    const auto last = std::ranges::find_if(recent, names_it, &identity::AuditRecord::secrets);
    const bool is_given = info.is_model_key() ? model != nullptr && model->secret == info.name
                                              : info.kind != identity::SecretKind::github &&
                                                    (!record.outfit.secrets || names_it(*record.outfit.secrets));
    if (last != recent.end()) uses.push_back({info.name, info.hosts, last->time});
    if (last == recent.end() && is_given) uses.push_back({info.name, info.hosts});
  }
  return uses;
}

/// Those that it has mounted, or else those that its next start will.
Task<std::vector<Layer>> volumes_of(const Services& services, Record record) {
  const auto present = co_await services.volumes.list(record.owner);
  std::vector<Layer> layers;
  for (const auto& name : record.spec.volumes) {
    const auto named = std::ranges::find(present, name, &image::Volume::name);
    const bool is_mounted = record.boot && layers.size() < record.volumes.size();
    layers.push_back({name, is_mounted               ? record.volumes[layers.size()].sha256
                            : named != present.end() ? named->digest.sha256
                                                     : ""});
  }
  co_return layers;
}

Task<> add_memory(const Services& services, UserId owner, Inspection& inspection) {
  auto& shelf = services.memory.vaults.of(owner);
  const auto status = co_await shelf.depot.status();
  // The store's address is the administrator's business.
  const auto* store = status.store.starts_with("s3://") ? "S3" : "a folder on the host";
  inspection.vault = {.commit = shelf.vault.tip().str(), .store = store, .unsaved_commits = status.unsaved_commits};
  inspection.stores.push_back({"memory", fmt::format("git on the host, with bundles in {}", store),
                               co_await offload([&] { return shelf.vault.size_on_disk(); }),
                               "until it is forgotten, or its owner is removed"});
}

}  // namespace

Task<Inspection> inspect(const Services& services, Metering& metering, std::shared_ptr<machine::Machine> machine) {
  const auto record = machine->record();
  Inspection inspection{machine->info()};
  auto& control = inspection.control;
  const auto session = co_await services.database.read([&](Transaction& sql) {
    inspection.wakes = machine::past_wakes(sql, record.id);
    control.owner = identity::Users::get(sql, record.owner).label();
    const auto row = sql.query_one("SELECT id, agent, output_bytes FROM sessions WHERE machine_id = ?", record.id);
    std::optional<SessionFacts> facts;
    if (row) facts = {row->get<SessionId>(0), row->get<std::string>(1), row->get<Bytes>(2)};
    return facts;
  });
  inspection.stores =
      stores_of(services, *machine, co_await services.machines.checkpoints().held_by(record.owner, record.id.str()));
  inspection.placement = placement_of(inspection);
  control.image = {record.spec.image, record.base.sha256};
  control.volumes = co_await volumes_of(services, record);
  add_network(services, record, control);
  const identity::AuditQuery recent{.machine = record.id, .limit = 1000};
  control.secrets = secrets_of(services, record, co_await services.audit.list(record.owner, recent));
  if (record.spec.memory != machine::MemoryAccess::none) co_await add_memory(services, record.owner, inspection);

  const auto& retention = services.retention;
  if (session) {
    const auto agents = services.roster.list();
    const auto agent = std::ranges::find(agents, session->agent, &agent::AgentInfo::name);
    control.session = session->id;
    control.agent = session->agent;
    control.agent_is_inside = agent != agents.end() && agent->kind == agent::AgentKind::resident;
    inspection.stores.push_back(
        {"transcript", "the database", session->size,
         until_removed("the session is removed", retention.keep_transcripts, "its last event")});
    const usage::CostQuery query{.user = record.owner, .session = session->id};
    inspection.costs = (co_await metering.report(record.owner, query)).total;
  }
  inspection.stores.push_back(
      {"audit", "the database", {}, until_removed("its owner is removed", retention.keep_audit, "each record")});
  co_return inspection;
}

}  // namespace roost::governance
