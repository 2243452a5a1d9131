#include "agent/roster.hpp"

#include "agent/acp/resident.hpp"
#include "agent/hosted/hosted.hpp"
#include "agent/shell.hpp"

namespace roost::agent {

store::Schema Roster::schema() {
  return {"agent", {R"(
    CREATE TABLE profiles (
      owner_id TEXT NOT NULL PRIMARY KEY REFERENCES users (id),
      profile TEXT NOT NULL);

    -- All that a resident agent's session knows of its harness.
    CREATE TABLE harness_links (
      session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
      owner_id TEXT NOT NULL,
      link TEXT NOT NULL);

    -- A hosted agent's conversation, since it was last compacted.
    CREATE TABLE steps (
      session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
      number BIGINT NOT NULL,
      owner_id TEXT NOT NULL,
      message TEXT NOT NULL,
      PRIMARY KEY (session_id, number));

    CREATE TABLE tool_servers (
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      server TEXT NOT NULL,
      PRIMARY KEY (owner_id, name));

    -- `request` is a hash of the tool and its arguments, which the approval is for.
    CREATE TABLE tool_calls (
      owner_id TEXT NOT NULL REFERENCES users (id),
      call_key TEXT NOT NULL,
      request TEXT NOT NULL,
      approval_id TEXT,
      started_at BIGINT,
      result TEXT,
      PRIMARY KEY (owner_id, call_key));
    CREATE INDEX tool_calls_by_age ON tool_calls (started_at);
  )"}};
}

Definition Roster::definition_of(const std::string& name) const {
  auto catalog = read_catalog(catalog_);
  if (const auto found = catalog.find(name); found != catalog.end()) return std::move(found->second);
  std::vector<std::string> names;
  for (const auto& agent : list()) names.push_back(agent.name);
  fail(ErrorKind::invalid, "there is no agent '{}'; the agents are: {}", printable(name, 40), join(names, ", "));
}

std::shared_ptr<session::Agent> Roster::find(const std::string& name) {
  if (name == "shell") return make_shell_agent();
  auto definition = definition_of(name);
  if (auto* harness = std::get_if<Harness>(&definition))
    return make_resident_agent(services_, name, std::move(*harness));
  return make_hosted_agent(services_, std::get<Persona>(std::move(definition)));
}

std::vector<AgentInfo> Roster::list() const {
  std::vector<AgentInfo> agents{{"shell", AgentKind::shell, "Runs each message as a bash command"}};
  for (const auto& [name, definition] : read_catalog(catalog_)) {
    if (const auto* harness = std::get_if<Harness>(&definition)) {
      agents.push_back(
          {name, AgentKind::resident, harness->description, harness->packages, services_.installer.has(*harness)});
    } else {
      agents.push_back({name, AgentKind::hosted, std::get<Persona>(definition).description});
    }
  }
  for (auto& agent : agents) agent.is_default = agent.name == usual();
  return agents;
}

Task<> Roster::install(UserId owner, std::string name, Installer::Progress progress) {
  if (name == "shell") co_return;
  const auto definition = definition_of(name);
  if (const auto* harness = std::get_if<Harness>(&definition))
    co_await services_.installer.install(owner, name, *harness, progress);
}

}  // namespace roost::agent
