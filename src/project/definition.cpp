#include "project/definition.hpp"

#include "machine/command.hpp"

namespace roost::project {
namespace {

/// It is one argument of a command, which Linux limits to 128 KiB.
constexpr std::size_t largest_script = 64 << 10;
constexpr std::size_t longest_list = 200;

constexpr const char* usual_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/home/user/.local/bin";

/// No shell reads the value, and taken as it is written, it would hide every program.
std::string expand_path(std::string path, const machine::Environment& image) {
  const auto inherited = image.contains("PATH") ? image.at("PATH") : usual_path;
  for (const char* name : {"$HOME", "${HOME}"}) path = replace_all(path, name, "/home/user");
  for (const char* name : {"$PATH", "${PATH}"}) path = replace_all(path, name, inherited);
  return path;
}

}  // namespace

void check_branch(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  if (name.empty() || name.starts_with('-') || name != printable(name, 250) || has("..") || has("@{") ||
      name.find_first_of(" ~^:?*[\\") != std::string_view::npos) {
    fail(ErrorKind::invalid, "'{}' cannot name a branch", printable(name, 80));
  }
}

void Definition::validate() const {
  image::check_name(name, "project");
  shape().validate();
  if (repo) gateway::Repository::parse(*repo);
  if (!repo && (branch || repo_secret || !watch.empty()))
    fail(ErrorKind::invalid, "branch, repo_secret and watch need repo");
  if (branch) check_branch(*branch);
  if (egress) gateway::parse_level(*egress);
  if (std::max({variables.size(), allow.size(), watch.size()}) > longest_list)
    fail(ErrorKind::invalid, "a project can have up to {} each of variables, hosts and watched files", longest_list);
  for (const auto& host : allow) gateway::RuleSpec{.host = host}.normalized();
  if (std::max(setup.size(), start.size()) > largest_script)
    fail(ErrorKind::invalid, "a script can have up to 64 KiB; keep a longer one in the repository, and call it");
  machine::validate({.argv = {setup, start, join(watch, "")}, .environment = variables});
  for (const auto& [variable, value] : variables) {
    if (variable.find_first_of(" \t\r\n#") != std::string::npos)
      fail(ErrorKind::invalid, "'{}' cannot name a variable; write NAME=VALUE alone", printable(variable, 40));
  }
  for (const auto& path : watch) {
    if (path.empty() || path.starts_with('/') || std::ranges::count(split(path, '/'), "..") > 0)
      fail(ErrorKind::invalid, "a watched file is a path in the repository, not '{}'", printable(path, 80));
  }
}

machine::Spec Definition::shape(machine::Spec asked) const {
  const machine::Spec usual;
  if ((asked.image != usual.image && asked.image != image) || (asked.disk != usual.disk && asked.disk != disk)) {
    fail(ErrorKind::invalid, "a task has its project's image and disk; `roost project set {}` changes them", name);
  }
  asked.image = image;
  asked.disk = disk;
  if (asked.cpus == usual.cpus) asked.cpus = cpus;
  if (asked.ram == usual.ram) asked.ram = ram;
  return asked;
}

void Terms::add_to(machine::Outfit& outfit) const {
  for (const auto& [variable, value] : variables)
    outfit.variables[variable] = variable == "PATH" ? expand_path(value, outfit.variables) : value;
  outfit.secrets = secrets;
  outfit.project = id;
}

void Terms::add_rules(gateway::Policies& policies, store::Transaction& sql, const machine::Record& machine) const {
  for (const auto& host : allow) {
    const auto rule = gateway::RuleSpec{.host = host, .machine = machine.id}.normalized();
    policies.insert_rule(sql, machine.owner, rule, reaches_private && gateway::HostPattern::parse(host).is_exact());
  }
}

machine::Machines::Preparation restrictions_of(gateway::Policies& policies, const machine::Record& parent) {
  const auto level = policies.level_of(parent.owner, parent.id);
  const bool has_own_level = level != policies.level_of(parent.owner, std::nullopt);
  auto blocks = policies.rules_of(parent.owner);
  std::erase_if(blocks, [&](const gateway::Rule& rule) {
    return rule.machine != parent.id || rule.action != gateway::Action::block;
  });
  const auto* found = policies.fence_of(parent.id);
  const auto fence = found != nullptr ? std::optional(*found) : std::nullopt;
  return [=, &policies](store::Transaction& sql, const machine::Record& fork) {
    if (fence) policies.store_fence(sql, fork.owner, fork.id, *fence);
    if (has_own_level) policies.store_level(sql, fork.owner, fork.id, level);
    for (const auto& block : blocks) {
      auto rule = static_cast<const gateway::RuleSpec&>(block);
      rule.machine = fork.id;
      policies.insert_rule(sql, fork.owner, rule, false);
    }
  };
}

}  // namespace roost::project
