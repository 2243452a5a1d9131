#include <charconv>
#include <set>

#include "api/paging.hpp"
#include "api/previews.hpp"
#include "api/project_routes.hpp"
#include "machine/command.hpp"

namespace roost::api {
namespace {

struct PreviewRequest {
  int port = 0;
  Duration lifetime = 24h;
};
BOOST_DESCRIBE_STRUCT(PreviewRequest, (), (port, lifetime))

struct ListeningPorts {
  std::vector<int> ports;
};
BOOST_DESCRIBE_STRUCT(ListeningPorts, (), (ports))

// Prints the port, in hex, of each socket that listens where wire::Connect reaches it. F201 is roost-init's own.
constexpr const char* ports_script = R"sh(
  cat /proc/net/tcp /proc/net/tcp6 | while read -r _ address _ state _; do
    case $state:$address in
      *:F201) ;;
      0A:00000000:* | 0A:*0100007F:* | 0A:0000000000000000000000000[01]000000:*) echo "${address#*:}" ;;
    esac
  done
)sh";

Task<ListeningPorts> ports_of(std::shared_ptr<machine::Machine> machine) {
  if (!machine->link()) co_return ListeningPorts{};
  const auto result = co_await within(1min, "listing the ports", machine::run_script(machine, ports_script, {}));
  std::set<int> ports;
  for (const auto& line : split(result.out, '\n')) {
    std::uint16_t port = 0;
    std::from_chars(line.data(), line.data() + line.size(), port, 16);
    if (port != 0) ports.insert(port);
  }
  co_return ListeningPorts{{ports.begin(), ports.end()}};
}

}  // namespace

void add_preview_routes(Router& router, Previews& previews) {
  router.add("POST", "/machines/{id}/previews", "Make a private, expiring link to a port in a machine")
      .takes<PreviewRequest>()
      .reply(
          [&](Call& call) -> Task<PreviewInfo> {
            const auto machine = machine_of(call, previews.machines())->record().id;
            const auto request = co_await call.body<PreviewRequest>();
            co_return co_await previews.add(call.caller.user, machine, request.port, request.lifetime);
          },
          201);

  paged(router.add("GET", "/machines/{id}/previews", "List a machine's previews, newest first"))
      .reply([&](Call& call) -> Task<store::Page<PreviewInfo>> {
        const auto machine = machine_of(call, previews.machines())->record().id;
        auto found = previews.list(call.caller.user);
        std::erase_if(found, [&](const PreviewInfo& one) { return one.machine != machine; });
        co_return make_page(call, std::move(found));
      });

  paged(router.add("GET", "/previews", "List all previews, newest first"))
      .reply([&](Call& call) -> Task<store::Page<PreviewInfo>> {
        co_return make_page(call, previews.list(call.caller.user));
      });

  router.add("DELETE", "/previews/{id}", "Revoke a preview; its open connections end")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await previews.revoke(call.caller.user, call.id<PreviewId>());
        co_return Nothing{};
      });

  router.add("GET", "/machines/{id}/ports", "List the ports on which a machine's programs listen; none while it sleeps")
      .reply([&](Call& call) { return ports_of(machine_of(call, previews.machines())); });
}

}  // namespace roost::api
