#include "api/memory_routes.hpp"
#include "memory/clones.hpp"

namespace roost::api {

Task<http::Response> serve_memory_call(const memory::Memory& memory, machine::Record machine, http::Request& request) {
  const auto& path = request.target().segments;
  const auto action = join({path.begin() + 1, path.end()}, "/");
  try {
    if (machine.spec.memory == machine::MemoryAccess::none) fail(ErrorKind::forbidden, "this machine has no memory");
    const auto turn = co_await memory.clones.take_turn(machine.id);
    if (path[0] == "memory.git") {
      auto& shelf = memory.vaults.of(machine.owner);
      co_return co_await memory::serve_git(shelf.vault, shelf.kept, memory.clones.peer_for(machine), request, action);
    }
    if (action == "refused") co_return http::Response{.body = join(memory.clones.refused_paths(machine.id), {"\0", 1})};
    co_return http::text_response(
        co_await answer_memory_query(memory, machine.owner, memory::folders_of(machine.spec), request));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::disconnected) throw;
    co_return http::text_response(fmt::format("memory: {}", error.what()), error.http_status());
  }
}

}  // namespace roost::api
