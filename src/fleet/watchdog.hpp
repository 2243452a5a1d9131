#pragma once

#include "machine/crew.hpp"

namespace roost::fleet {

/// Ends the processes of every machine of this host, and leaves their files. Gives how many there were.
Task<int> end_all_machines(const machine::Crew& crew);

/// Does that whenever the tenure in that file has run out. It is a process of its own, so it acts though the worker is
/// killed, frozen or stuck. It returns once there is neither a worker, which holds `worker_lock`, nor a machine.
Task<> run_watchdog(const machine::Crew& crew, fs::path tenure_file, fs::path worker_lock);

}  // namespace roost::fleet
