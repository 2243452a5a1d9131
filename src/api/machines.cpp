#include "api/paging.hpp"
#include "api/routes.hpp"

namespace roost::api {

using machine::Machine;
using machine::MachineInfo;

std::shared_ptr<Machine> machine_of(const Call& call, const machine::Machines& machines) {
  return machines.get(call.caller.user, call.id<MachineId>());
}

void add_machine_routes(Router& router, machine::Machines& machines) {
  router.add("POST", "/machines", "Make a machine and start it")
      .takes<machine::Spec>()
      .reply(
          [&](Call& call) -> Task<MachineInfo> {
            co_return (co_await machines.create(call.caller.user, co_await call.body<machine::Spec>()))->info();
          },
          201);

  paged(router.add("GET", "/machines", "List machines, newest first"))
      .reply([&](Call& call) -> Task<store::Page<MachineInfo>> {
        co_return make_page(call, machines.list(call.caller.user, start_of_page(call), call.limit() + 1));
      });

  const auto add_action = [&](const char* method, const std::string& path, const char* summary,
                              const std::function<Task<>(Machine&)>& action) {
    router.add(method, "/machines/{id}" + path, summary).reply([&machines, action](Call& call) -> Task<MachineInfo> {
      const auto machine = machine_of(call, machines);
      co_await action(*machine);
      co_return machine->info();
    });
  };
  add_action("GET", "", "Describe a machine, without waking it", [](Machine&) -> Task<> { co_return; });
  add_action("DELETE", "", "Remove a machine and its disk",
             [](Machine& one) { return one.remove("it was asked for"); });
  add_action("POST", "/wake", "Wake or start a machine", [](Machine& one) { return one.anticipate(); });
  add_action("POST", "/pause", "Pause a machine; its processes go on when it wakes",
             [](Machine& one) { return one.sleep(machine::SleepCause::request); });
  add_action("POST", "/archive", "Stop a machine, and move its disk to the object store",
             [](Machine& one) { return one.archive("it was asked to be archived"); });
  add_action("POST", "/stop", "End a machine's processes, and keep its disk",
             [](Machine& one) { return one.stop("it was asked to stop"); });
}

}  // namespace roost::api
