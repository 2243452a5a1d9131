#include "api/paging.hpp"
#include "api/project_routes.hpp"

namespace roost::api {
namespace {

using machine::MachineInfo;

constexpr std::size_t most_checkpoints = 100;

struct CheckpointRequest {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(CheckpointRequest, (), (name))

struct CheckpointInfo {
  CheckpointId id;
  MachineId machine;
  std::string name;
  Time created_at;
  Bytes size;
  bool has_processes = false;
};
BOOST_DESCRIBE_STRUCT(CheckpointInfo, (), (id, machine, name, created_at, size, has_processes))

CheckpointInfo describe(const machine::Checkpoint& one) {
  return {one.id, one.machine, one.name, one.created_at, one.size, one.processes.has_value()};
}

Task<std::vector<CheckpointInfo>> checkpoints_of(const Call& call, machine::Machines& machines) {
  const auto id = machine_of(call, machines)->record().id;
  std::vector<CheckpointInfo> found;
  std::ranges::transform(co_await machines.checkpoints().held_by(call.caller.user, id.str()), std::back_inserter(found),
                         describe);
  co_return found;
}

Task<CheckpointInfo> make(Call& call, machine::Machines& machines) {
  const auto machine = machine_of(call, machines);
  const auto request = co_await call.body<CheckpointRequest>();
  if (request.name != printable(request.name, 200))
    fail(ErrorKind::invalid, "a checkpoint's name is one line of up to 200 bytes");
  if ((co_await checkpoints_of(call, machines)).size() >= most_checkpoints)
    fail(ErrorKind::conflict, "a machine can have up to {} checkpoints; remove one first", most_checkpoints);
  co_return describe(co_await machine->checkpoint(machine->record().id.str(), request.name));
}

Task<Nothing> remove(Call& call, machine::Machines& machines) {
  const auto id = call.id<CheckpointId>("checkpoint");
  if (std::ranges::count(co_await checkpoints_of(call, machines), id, &CheckpointInfo::id) == 0)
    fail(ErrorKind::not_found, "the machine has no checkpoint {}", id);
  co_await machines.checkpoints().remove(id);
  co_return Nothing{};
}

}  // namespace

void add_checkpoint_routes(Router& router, machine::Machines& machines, gateway::Policies& policies) {
  router
      .add("POST", "/machines/{id}/checkpoints", "Keep a copy of a machine as it is, with its processes if it is a VM")
      .takes<CheckpointRequest>()
      .reply([&](Call& call) { return make(call, machines); }, 201);

  paged(router.add("GET", "/machines/{id}/checkpoints", "List a machine's checkpoints, newest first"))
      .reply([&](Call& call) -> Task<store::Page<CheckpointInfo>> {
        co_return make_page(call, co_await checkpoints_of(call, machines));
      });

  router.add("DELETE", "/machines/{id}/checkpoints/{checkpoint}", "Remove a checkpoint").reply([&](Call& call) {
    return remove(call, machines);
  });

  router.add("POST", "/machines/{id}/restore", "Put a machine back to a checkpoint; all since then is lost")
      .takes<ForkRequest>()
      .reply([&](Call& call) -> Task<MachineInfo> {
        const auto machine = machine_of(call, machines);
        const auto request = co_await call.body<ForkRequest>();
        if (!request.checkpoint) fail(ErrorKind::invalid, "say which checkpoint to restore");
        co_await machine->restore(*request.checkpoint);
        co_return machine->info();
      });

  router.add("POST", "/machines/{id}/fork", "Start a copy of a machine, or of one of its checkpoints")
      .takes<ForkRequest>()
      .reply(
          [&](Call& call) -> Task<MachineInfo> {
            const auto parent = machine_of(call, machines);
            const auto request = co_await call.body<ForkRequest>();
            const auto restrict = project::restrictions_of(policies, parent->record());
            const auto record = co_await machines.prepare_fork(parent, request.checkpoint);
            co_return (co_await machines.launch(record, restrict))->info();
          },
          201);
}

}  // namespace roost::api
