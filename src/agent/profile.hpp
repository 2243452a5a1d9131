#pragma once

#include "image/volumes.hpp"
#include "session/agent.hpp"

namespace roost::agent {

inline const std::string profile_volume = "agent-profile";
inline const std::string profile_folder = "/opt/roost/" + profile_volume;

struct Skill {
  std::string description;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Skill, (), (description, text))

/// An MCP server that a harness starts, or calls, from inside its machine. It has the form of Claude Code's .mcp.json.
struct McpSetting {
  std::string type;
  std::string command;
  std::vector<std::string> args;
  std::map<std::string, std::string> env;
  std::string url;
  std::map<std::string, std::string> headers;
};
BOOST_DESCRIBE_STRUCT(McpSetting, (), (type, command, args, env, url, headers))

/// What a user brings to every agent. Machines have its files; this is what the server must know without a machine.
struct Profile {
  std::string instructions;
  std::map<std::string, Skill> skills;
  std::map<std::string, std::string> commands;
  std::map<std::string, McpSetting> mcp_servers;
};
BOOST_DESCRIBE_STRUCT(Profile, (), (instructions, skills, commands, mcp_servers))

class Profiles {
 public:
  Profiles(store::Database& database, image::Volumes& volumes, const image::ImageStore& images)
      : database_(database), volumes_(volumes), images_(images) {}

  Task<Profile> put(UserId owner, ByteSource& tar, Bytes limit);
  Task<Profile> get(UserId owner) const;

  /// Adds its volume, which is empty until the user has a profile, so that a later one reaches the machine too.
  Task<> equip(UserId owner, machine::Spec& machine);

 private:
  store::Database& database_;
  image::Volumes& volumes_;
  const image::ImageStore& images_;
};

/// What every agent with a model is told of where it works.
std::string briefing(const session::Facts& session);

/// The text of a message as its model gets it, with a line for each file.
std::string spoken_text(const session::Message& message);

/// With a slash command of the profile written out. Any other text stays as it is.
session::Message expand_command(const Profile& profile, session::Message message);

}  // namespace roost::agent
