#include "api/agent_routes.hpp"

namespace roost::api {
namespace {

struct InstallRecord {
  std::string type;  ///< progress, and at the end installed or error.
  std::string name;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(InstallRecord, (), (type, name, text))

struct ProfileInfo {
  bool instructions = false;
  std::vector<std::string> skills;
  std::vector<std::string> commands;
  std::vector<std::string> mcp_servers;
};
BOOST_DESCRIBE_STRUCT(ProfileInfo, (), (instructions, skills, commands, mcp_servers))

ProfileInfo describe(const agent::Profile& profile) {
  ProfileInfo info{!profile.instructions.empty()};
  for (const auto& [name, skill] : profile.skills) info.skills.push_back(name);
  for (const auto& [name, text] : profile.commands) info.commands.push_back(name);
  for (const auto& [name, server] : profile.mcp_servers) info.mcp_servers.push_back(name);
  return info;
}

Task<> install(agent::Roster& roster, UserId owner, std::string name, ByteSink& client) {
  const auto tell = [&](std::string type, std::string text) -> Task<> {
    co_await client.write(encode(InstallRecord{type, name, text}) + "\n");
  };
  std::optional<std::string> failure;
  try {
    co_await roster.install(owner, name, [&](std::string text) { return tell("progress", std::move(text)); });
  } catch (const Error& error) {
    failure = error.what();
  }
  co_await tell(failure ? "error" : "installed", failure.value_or(""));
}

}  // namespace

void add_agent_routes(Router& router, agent::Roster& roster, agent::Profiles& profiles,
                      const machine::Machines& machines) {
  router.add("GET", "/agents", "List agents").reply([&](Call& /*call*/) -> Task<store::Page<agent::AgentInfo>> {
    co_return store::Page<agent::AgentInfo>{roster.list()};
  });

  router.add("POST", "/agents/{name}/install", "Install a harness, and follow the progress, one JSON value a line")
      .gives("application/x-ndjson", schema_of<InstallRecord>())
      .handle([&](Call& call) -> Task<http::Response> {
        const auto name = call.path.at("name");
        roster.find(name);
        co_return http::stream_response("application/x-ndjson",
                                        [&roster, owner = call.caller.user, name](ByteSink& client) {
                                          return install(roster, owner, name, client);
                                        });
      });

  router.add("GET", "/profile", "Describe the instructions, skills, commands and MCP settings that agents get")
      .reply([&](Call& call) -> Task<ProfileInfo> { co_return describe(co_await profiles.get(call.caller.user)); });

  router.add("PUT", "/profile", "Replace them, from a tar archive")
      .takes_disk()
      .takes("application/x-tar")
      .reply([&](Call& call) -> Task<ProfileInfo> {
        const Bytes limit{std::max<std::int64_t>(0, machines.capacity().spare_disk().count / 2)};
        co_return describe(co_await profiles.put(call.caller.user, call.request, limit));
      });
}

}  // namespace roost::api
