// New sandboxes: from an image, from a snapshot, or as forks.

#include "api/e2b/control.hpp"
#include "machine/command.hpp"
#include "project/definition.hpp"

namespace roost::api::e2b {
namespace {

constexpr int most_forks = 100;

bool is_given(Peek value) {
  const auto& json = value.json();
  return value && !(json.is_array() && json.get_array().empty()) && !(json.is_object() && json.get_object().empty());
}

std::vector<std::string> items_of(const Labels& metadata, const std::string& name) {
  std::vector<std::string> items;
  if (!metadata.contains(name)) return items;
  for (const auto& item : split(metadata.at(name), ',')) items.emplace_back(trim(item));
  return items;
}

/// The SDKs have no options of Roost's, so a sandbox asks through its metadata.
void check_wishes(const Labels& metadata) {
  const std::set<std::string> known{"roost.memory", "roost.memory_folders", "roost.secrets", "roost.disk",
                                    "roost.replay"};
  for (const auto& [name, value] : metadata) {
    if (name.starts_with("roost.") && !known.contains(name)) {
      fail(ErrorKind::invalid, "metadata: '{}' is not one of {}", printable(name, 60),
           join({known.begin(), known.end()}, ", "));
    }
    if (name == "roost.replay" && value != "all" && value != "unread")
      fail(ErrorKind::invalid, "metadata: roost.replay is all or unread");
  }
  // An empty list would otherwise mean all of the memory.
  if (metadata.contains("roost.memory_folders") && items_of(metadata, "roost.memory_folders").empty())
    fail(ErrorKind::invalid, "metadata: roost.memory_folders names no folder; leave it out to get all of them");
  if (encode(metadata).size() > 32 << 10) fail(ErrorKind::invalid, "metadata can take up to 32 KiB");
}

void grant_wishes(const Labels& metadata, machine::Spec& spec) {
  const auto wishes = to_json(metadata);
  spec.memory =
      Control::field<machine::MemoryAccess>(Peek(wishes), "roost.memory").value_or(machine::MemoryAccess::none);
  spec.memory_folders = items_of(metadata, "roost.memory_folders");
  spec.disk = Control::field<Bytes>(Peek(wishes), "roost.disk").value_or(spec.disk);
}

Terms read_terms(const Control& call) {
  const Peek body(call.body);
  if (is_given(body["volumeMounts"])) throw unsupported("E2B's volumes");
  if (is_given(body["iam"]["tokens"]))
    throw unsupported("E2B's workload identity", "`roost secret role` gives an AWS role");
  const auto network = body["network"];
  if (is_given(network["httpsPorts"])) throw unsupported("httpsPorts", "serve plain HTTP in the sandbox");
  if (Control::field<bool>(network, "exposeLocalhostPorts") == false) throw unsupported("exposeLocalhostPorts: false");

  Terms terms{.template_name = call.field<std::string>("templateID").value_or(""),
              .metadata = call.field<Labels>("metadata").value_or(Labels()),
              .timeout = call.seconds("timeout").value_or(call.is_v2 ? 300s : 15s),
              .auto_pause = call.field<bool>("autoPause").value_or(false),
              .auto_pause_keeps_ram = call.field<bool>("autoPauseMemory").value_or(true),
              .auto_resume = body["autoResume"]["enabled"].is_true() || body["autoResume"]["policy"] == "any",
              .retention = call.seconds("pausedRetentionSeconds"),
              .level = call.key.network,
              .allows_internet = call.field<bool>("allow_internet_access"),
              .allows_public_traffic = Control::field<bool>(network, "allowPublicTraffic").value_or(true),
              .host_mask = Control::field<std::string>(network, "maskRequestHost")};
  if (terms.template_name.empty()) fail(ErrorKind::invalid, "templateID is missing");
  if (terms.host_mask && !http::parse_url("http://" + replace_all(*terms.host_mask, "${PORT}", "1")))
    fail(ErrorKind::invalid, "maskRequestHost must be a host, like localhost:${{PORT}}");
  check_wishes(terms.metadata);
  read_network_rules(network, terms);
  return terms;
}

Task<machine::Record> prepare_machine(const Control& call, const Terms& terms) {
  auto& machines = call.sandboxes.machines();
  const auto image = image_of(terms.template_name);
  const auto snapshot = co_await find_snapshot(call, terms.template_name);
  if (!snapshot && image.empty())
    fail(ErrorKind::not_found, "there is no template '{}'", printable(terms.template_name, 80));
  if (!snapshot && !call.images.find_image(image)) {
    fail(ErrorKind::not_found,
         "there is no template '{0}'; `roost image ls` lists them, and `roost image build` makes one", image);
  }
  auto spec = snapshot ? snapshot->spec : co_await machines.usual_spec(call.key.user, image);
  spec.cpus = call.field<int>("cpuCount").value_or(spec.cpus);
  if (const auto size = call.field<int>("memoryMB")) spec.ram = mebibytes(*size);
  grant_wishes(terms.metadata, spec);
  if (!snapshot) co_return co_await machines.prepare(call.key.user, spec);

  const auto& kept = snapshot->spec;
  if (std::tie(spec.cpus, spec.ram, spec.disk) != std::tie(kept.cpus, kept.ram, kept.disk))
    throw unsupported("a sandbox of another size than its snapshot");
  // Its processes may have /memory open, so that cannot be taken away.
  if (kept.memory != machine::MemoryAccess::none &&
      std::tie(spec.memory, spec.memory_folders) != std::tie(kept.memory, kept.memory_folders))
    fail(ErrorKind::invalid, "the snapshot's sandbox had /memory, so ask for the same in the metadata");
  auto source = *snapshot;
  source.spec = spec;
  co_return machines.prepare_copy(source);
}

Task<Held> make(const Control& call, std::optional<std::string> key) {
  const auto terms = read_terms(call);
  auto variables = call.field<Labels>("envVars").value_or(Labels());
  machine::validate({.argv = {"true"}, .environment = variables});
  const auto secrets = items_of(terms.metadata, "roost.secrets");
  for (const auto& name : secrets) {
    if (!call.sandboxes.secrets().find(call.key.user, name))
      fail(ErrorKind::invalid, "metadata: there is no secret '{}'; `roost secret ls` lists them", printable(name, 80));
  }
  auto record = co_await prepare_machine(call, terms);
  variables.merge(record.outfit.variables);
  record.outfit.variables = std::move(variables);
  record.outfit.secrets = secrets;
  record.outfit.has_tools = false;
  co_return co_await call.sandboxes.launch(std::move(record), terms, std::move(key));
}

/// To a client, a full disk is one more reason to come back later.
Error as_refusal(const Error& error) {
  return error.kind() == ErrorKind::no_space ? Error(ErrorKind::busy, error.what()) : error;
}

}  // namespace

void read_network_rules(Peek network, Terms& terms) {
  if (is_given(network["rules"])) throw unsupported("rules that add headers", "`roost secret set` does that job");
  if (is_given(network["egressProxy"]))
    throw unsupported("a sandbox's own proxy", "the setting `proxy` is for all machines");
  if (is_given(network["dnsServers"]))
    throw unsupported("a sandbox's own DNS servers", "the setting `dns_server` is for all machines");
  using Entries = std::vector<std::string>;
  terms.allow_out = Control::field<Entries>(network, "allowOut").value_or(Entries());
  terms.deny_out = Control::field<Entries>(network, "denyOut").value_or(Entries());
  terms.fence();
}

Task<http::Response> create(Control& call) {
  const auto key = call.request.head().headers.find("Idempotency-Key");
  if (key && (key->empty() || *key != printable(*key, 255)))
    fail(ErrorKind::invalid, "an Idempotency-Key is text of 1 to 255 bytes");
  try {
    const auto make_it = [&] { return make(call, key); };
    const auto sandbox = co_await (key ? call.sandboxes.once(call.key.user, *key, make_it) : make_it());
    co_return http::json_response(call.handle_of(*call.entered(sandbox)), 201);
  } catch (const Error& error) {
    throw as_refusal(error);
  }
}

Task<http::Response> fork(Control& call) {
  const auto parent = call.sandbox();
  const auto count = call.field<int>("count").value_or(1);
  if (count < 1 || count > most_forks) fail(ErrorKind::invalid, "count must be from 1 to {}", most_forks);
  auto terms = parent->terms;
  terms.timeout = call.seconds("timeout").value_or(5min);
  terms.level = to_string(std::min(gateway::parse_level(terms.level), gateway::parse_level(call.key.network)));

  auto& machines = call.sandboxes.machines();
  const auto restrictions = project::restrictions_of(call.sandboxes.policies(), parent->machine->record());
  const auto source = co_await parent->machine->checkpoint(
      count == 1 ? std::string(machine::for_one_start) : parent->machine->record().id.str(), "for forks");
  boost::json::array results;
  const auto launch_all = [&]() -> Task<> {
    while (std::ssize(results) < count) {
      try {
        const auto sandbox = co_await call.sandboxes.launch(machines.prepare_copy(source), terms, {}, restrictions);
        results.emplace_back(JsonObject{{"sandbox", call.handle_of(*sandbox)}});
      } catch (const Error& error) {
        const JsonObject failure{{"code", as_refusal(error).http_status()}, {"message", to_utf8(error.what())}};
        results.emplace_back(JsonObject{{"error", failure}});
      }
    }
  };
  co_await finally(launch_all(), machines.checkpoints().remove(source.id));
  co_return http::json_response(results, 201);
}

}  // namespace roost::api::e2b
