#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/terminal_text.hpp"
#include "governance/inspection.hpp"

namespace roost::cli {
namespace {

using governance::Inspection;
using Rows = std::vector<Row>;

/// A name stands only in the first row of its values.
void add_each(Rows& rows, std::string name, const std::vector<std::string>& values) {
  if (values.empty()) rows.push_back({name, "none"});
  for (const auto& value : values) rows.push_back({std::exchange(name, ""), value});
}

Rows summary(const Inspection& one) {
  Rows rows{{"Machine", one.id.str()},
            {"State", fmt::format("{} since {}{}", to_string(one.state), age(one.changed_at),
                                  one.reason.empty() ? "" : ": " + one.reason)},
            {"Size", fmt::format("{} CPUs, {} of RAM, {} of disk, {} processes", one.cpus, to_string(one.ram),
                                 to_string(one.disk), one.process_limit())},
            {"Made", to_string(one.created_at)}};
  if (one.costs) {
    rows.push_back(
        {"Cost", fmt::format("{}; sleep saved {}", describe_cost(one.costs->cost, one.costs->unpriced_calls > 0),
                             describe_cost(one.costs->saved, false))});
  }
  return rows;
}

Rows persistence(const Inspection& one) {
  Rows rows;
  for (const auto& store : one.stores)
    rows.push_back({store.name, store.size ? to_string(*store.size) : "", store.place + "; " + store.kept});
  return rows;
}

Rows placement(const Inspection& one) {
  return {{"Host", one.placement.host},
          {"Isolation", fmt::format("{} ({}): {}", to_string(one.isolation), one.backend, one.placement.boundary)},
          {"Paused, it", one.capabilities.frees_ram_when_paused ? "takes only disk" : "keeps its RAM"}};
}

Rows control(const Inspection& one) {
  const auto& facts = one.control;
  Rows rows{{"Owner", facts.owner}};
  if (facts.agent)
    rows.push_back(
        {"Agent", fmt::format("{}, which runs in the {}", *facts.agent, facts.agent_is_inside ? "machine" : "server")});
  const auto describe = [](const governance::Layer& layer) {
    return fmt::format("{} (sha256:{})", layer.name, layer.digest);
  };
  rows.push_back({"Image", describe(facts.image)});
  std::vector<std::string> volumes;
  std::ranges::transform(facts.volumes, std::back_inserter(volumes), describe);
  add_each(rows, "Volumes", volumes);
  rows.push_back({"Network", facts.level == "public" ? "public: any public host" : facts.level});
  add_each(rows, "Reaches", facts.reachable);
  if (!facts.blocked.empty()) add_each(rows, "Blocked", facts.blocked);
  std::vector<std::string> secrets;
  std::ranges::transform(facts.secrets, std::back_inserter(secrets), [](const governance::SecretUse& use) {
    return fmt::format("{}, for {}; {}", use.name, join(use.hosts, " "),
                       use.last_used ? "used " + age(*use.last_used) : "not used lately");
  });
  add_each(rows, "Secrets", secrets);
  return rows;
}

Rows portability(const Inspection& one) {
  Rows rows{{"Access", replace_all(to_string(one.memory), "_", "-") +
                           (one.memory_folders.empty() ? "" : ": " + join(one.memory_folders, ", "))}};
  if (!one.vault) return rows;
  rows.push_back({"Format", fmt::format("{}, at {}", one.vault->format, one.vault->commit.substr(0, 12))});
  rows.push_back({"Saved", fmt::format("to {}, {} commits behind", one.vault->store, one.vault->unsaved_commits)});
  rows.push_back({"To take it", fmt::format("{} memory export DIR", own_name())});
  return rows;
}

Rows waking(const Inspection& one) {
  Rows rows;
  for (const auto& wake : one.wakes) {
    rows.push_back(
        {age(wake.time),
         fmt::format("from {}, in ms: queue {:.0f}, disks {:.0f}, VMM {:.0f}, restore {:.0f}, handshake {:.0f}, "
                     "thaw {:.0f}, mount {:.0f}{}",
                     to_string(wake.from), wake.queue, wake.disks, wake.vmm, wake.restore, wake.handshake, wake.thaw,
                     wake.mount, wake.first_byte ? fmt::format(", first byte {:.0f}", *wake.first_byte) : "")});
  }
  if (rows.empty()) rows.push_back({"No wake is on record."});
  return rows;
}

}  // namespace

Task<int> inspect_machine(const Invocation& invocation) {
  const auto path = co_await machine_path(invocation);
  const auto reply = co_await call("GET", path + "/inspection");
  if (invocation.wants_json()) {
    print(json_text(reply));
    co_return 0;
  }
  const auto one = from_json<Inspection>(reply);
  print_table(summary(one));
  for (auto [question, rows] :
       {std::pair("What persists?", persistence(one)), std::pair("Where does it run?", placement(one)),
        std::pair("Who controls the runtime?", control(one)),
        std::pair("How portable is the memory?", portability(one)), std::pair("What is waking like?", waking(one))}) {
    print(fmt::format("\n{}", question));
    for (auto& row : rows) row.insert(row.begin(), "");
    print_table(rows);
  }
  co_return 0;
}

}  // namespace roost::cli
