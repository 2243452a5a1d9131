#pragma once

#include "machine/host.hpp"

namespace roost::machine {

/// Before a pause: has the guest give back the RAM that it no longer uses, and waits some seconds at most for that to
/// leave its RAM file. It returns at once if the file is small, and never fails. The machine can be used meanwhile.
Task<> trim_ram(std::shared_ptr<Guest> guest, Host& host, MachineId machine, bool drops_caches);

}  // namespace roost::machine
