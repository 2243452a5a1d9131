#include "agent/hosted/memory_tools.hpp"

#include "agent/hosted/edits.hpp"
#include "api/mcp/tools.hpp"
#include "memory/search/links.hpp"
#include "memory/search/search.hpp"
#include "memory/search/text.hpp"
#include "memory/vaults.hpp"

namespace roost::api::mcp {
namespace {

using memory::Memory;
using Rewrite = std::function<std::string(const std::optional<std::string>& old)>;

Task<Answer> search(const Memory& memory, const UserId& owner, Peek input) {
  co_return Answer{co_await agent::search_memory(memory, {owner}, input)};
}

Task<Answer> read(const Memory& memory, const UserId& owner, Peek input) {
  co_return Answer{co_await agent::read_note(memory, {owner}, input)};
}

Task<Answer> change(const Memory& memory, const UserId& owner, Peek input, Rewrite rewrite) {
  const auto path = agent::note_path_in(input);
  auto& vault = memory.vaults.of(owner).vault;
  const auto rules = vault.complete({});
  co_await vault.write({"MCP client", "Write " + printable(path)}, [&](const memory::Snapshot& snapshot) {
    const auto old = snapshot.read(path);
    const auto bytes = rewrite(old);
    if (const auto fault = secret_fault(path, bytes, old.value_or(""), rules))
      fail(ErrorKind::invalid, "nothing was written: {}", *fault);
    return memory::Edits{{path, bytes}};
  });
  co_return Answer{"Saved."};
}

Task<Answer> write(const Memory& memory, const UserId& owner, Peek input) {
  return change(memory, owner, input, [input](const auto& /*old*/) { return input["content"].text(); });
}

Task<Answer> edit(const Memory& memory, const UserId& owner, Peek input) {
  return change(memory, owner, input, [input](const auto& old) { return agent::edited_note(old, input); });
}

}  // namespace

std::vector<Tool> memory_tools(const Memory& memory) {
  const std::map<std::string, decltype(&search)> actions{
      {"memory_search", search}, {"memory_read", read}, {"memory_write", write}, {"memory_edit", edit}};
  std::vector<Tool> tools;
  for (const auto& form : agent::memory_tools(session::Facts{})) {
    tools.push_back({form, form.is_exempt ? Effect::reads : Effect::destroys,
                     std::bind_front(actions.at(form.name), std::cref(memory)), identity::Area::memory});
  }
  return tools;
}

}  // namespace roost::api::mcp
