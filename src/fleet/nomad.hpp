#pragma once

#include <set>

#include "base/async.hpp"

namespace roost::fleet {

struct NomadSettings {
  std::string nomad_address = "http://127.0.0.1:4646";  ///< Or unix: and the path of a task's own socket.
  std::string nomad_token;
  std::string nomad_namespace = "default";
  std::string nomad_service = "roost-worker";
};

/// The addresses that Nomad's service registry has for the workers, each as a lease has it.
Task<std::set<std::string>> find_workers(const NomadSettings& nomad);

}  // namespace roost::fleet
