#pragma once

#include "agent/hosted/tool.hpp"
#include "api/router.hpp"

namespace roost::api::mcp {

struct Answer {
  std::string text;
  bool is_error = false;
  std::optional<std::string> image_type;  ///< If it is set, `text` holds an image's bytes.
};

BOOST_DEFINE_ENUM_CLASS(Effect, reads, adds, destroys)

struct Tool {
  agent::Tool form;  ///< Its name, description and parameters.
  Effect effect = Effect::destroys;

  /// An Error that it throws is its answer.
  std::function<Task<Answer>(const UserId& owner, Peek input)> run;
  identity::Area area = identity::Area::machines;

  identity::Access access() const { return effect == Effect::reads ? identity::Access::read : identity::Access::write; }
};

std::vector<Tool> machine_tools(machine::Machines& machines);
std::vector<Tool> memory_tools(const memory::Memory& memory);

}  // namespace roost::api::mcp
