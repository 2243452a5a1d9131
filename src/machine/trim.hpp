#pragma once

#include "machine/backend/backend.hpp"
#include "machine/guest.hpp"

namespace roost::machine {

/// Before a pause: has the guest give back the RAM that it no longer uses, and waits some seconds at most for that to
/// leave its RAM file. It returns at once if the file is small, and never fails. The machine can be used meanwhile.
Task<> trim_ram(std::shared_ptr<Guest> guest, Files files, bool drops_caches);

}  // namespace roost::machine
