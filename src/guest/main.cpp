// roost-init: PID 1 of every machine.

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/log.hpp"
#include "boot.hpp"
#include "service.hpp"
#include "tenant.hpp"

int main(int argc, char** argv) {
  using namespace roost;
  if (::getpid() != 1) {
    log::warn("roost-init runs only as the first process of a machine");
    return 1;
  }
  try {
    std::signal(SIGPIPE, SIG_IGN);
    // Our forks run among the tenant's processes before they exec. This keeps it out of their memory and descriptors.
    ::prctl(PR_SET_DUMPABLE, 0);

    auto platform = guest::boot({argv + 1, argv + argc});
    guest::Tenant tenant(platform);
    run_event_loop(guest::serve(platform, tenant));
    return 0;
  } catch (const std::exception& error) {
    log::warn("init failed: {}", error.what());
    return 1;
  }
}
