#pragma once

#include "gateway/policies.hpp"
#include "machine/machines.hpp"

namespace roost::project {

/// What a user says of a project.
struct Definition {
  std::string name;
  std::optional<std::string> repo;
  std::optional<std::string> branch;  ///< If not the repository's default.
  std::optional<std::string> repo_secret;
  std::string image = machine::Spec().image;
  int cpus = machine::Spec().cpus;
  Bytes ram = machine::Spec().ram;
  Bytes disk = machine::Spec().disk;
  std::map<std::string, std::string> variables;
  std::optional<std::vector<std::string>> secrets;  ///< Without it, all of the owner's.
  std::vector<std::string> allow;                   ///< Hosts, as for a rule.
  std::optional<std::string> egress;
  std::string setup;
  std::string start;
  std::vector<std::string> watch;  ///< Files that count as lock files too.

  /// Throws `invalid`, naming the field.
  void validate() const;

  /// The project's image and size, where `asked` has only the defaults.
  machine::Spec shape(machine::Spec asked = {}) const;
};
BOOST_DESCRIBE_STRUCT(Definition, (),
                      (name, repo, branch, repo_secret, image, cpus, ram, disk, variables, secrets, allow, egress,
                       setup, start, watch))

/// What a project gives each machine of a task. The task keeps them as they were when it began.
struct Terms {
  ProjectId id;
  std::string name;
  std::map<std::string, std::string> variables;
  std::optional<std::vector<std::string>> secrets;
  std::vector<std::string> allow;
  bool reaches_private = false;  ///< An administrator named the hosts.

  void add_to(machine::Outfit& outfit) const;
  void add_rules(gateway::Policies& policies, store::Transaction& sql, const machine::Record& machine) const;
};
BOOST_DESCRIBE_STRUCT(Terms, (), (id, name, variables, secrets, allow, reaches_private))

/// Throws `invalid` unless git would take it as the name of a branch.
void check_branch(std::string_view name);

/// Gives a fork its parent's level and blocks. What was allowed to the parent alone is not passed on.
machine::Machines::Preparation restrictions_of(gateway::Policies& policies, const machine::Record& parent);

}  // namespace roost::project
