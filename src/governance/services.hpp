#pragma once

#include "agent/mcp/tool_servers.hpp"
#include "agent/roster.hpp"
#include "governance/terms.hpp"
#include "identity/users.hpp"
#include "memory/vaults.hpp"
#include "project/images/builds.hpp"
#include "project/projects.hpp"

namespace roost::governance {

/// What the parts of this folder share.
struct Services {
  fs::path home;
  const Retention& retention;
  const machine::Policy& policy;
  store::Database& database;
  const store::ObjectStore& objects;
  identity::Users& users;
  identity::Secrets& secrets;
  identity::AuditLog& audit;
  approval::Approvals& approvals;
  usage::Ledger& ledger;
  usage::Budgets& budgets;
  usage::Resources& resources;
  const image::ImageStore& images;
  image::Volumes& volumes;
  machine::Machines& machines;
  gateway::Gateway& gateway;
  project::ImageBuilds& builds;
  project::Projects& projects;
  const memory::Memory& memory;
  session::EventLog& log;
  session::Sessions& sessions;
  const agent::Roster& roster;
  agent::ToolServers& tool_servers;

  /// On the home's own file system, so that a disk's copy can share its blocks.
  fs::path scratch_folder() const { return home / "scratch"; }

  /// The first column of each row.
  template <class T, class... Parameters>
  Task<std::vector<T>> column(std::string statement, Parameters... parameters) const {
    std::vector<T> values;
    for (const auto& row :
         co_await database.read([&](store::Transaction& sql) { return sql.query(statement, parameters...); }))
      values.push_back(row.template get<T>(0));
    co_return values;
  }
};

}  // namespace roost::governance
