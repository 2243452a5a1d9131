#pragma once

// The desktop's tools, as every kind of agent has them.

#include "agent/mcp/tool_servers.hpp"
#include "project/desktop.hpp"

namespace roost::agent {

inline constexpr std::string_view screenshot_tool = "desktop_screenshot";

/// How a screenshot reaches the agent. The command `tools` gives only text, so it names a file.
enum class Picture { attached, in_file };

/// No server's tool has such a name, since those have two underscores.
std::vector<ToolInfo> desktop_tools(Picture picture);

/// With Picture::in_file. Gives what to tell the agent.
Task<std::string> call_desktop_tool(project::Desktop desktop, std::string name, Json arguments);

/// For the instructions of a harness whose machine has a desktop.
std::string desktop_briefing();

}  // namespace roost::agent
