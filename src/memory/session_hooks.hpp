#pragma once

#include "store/database.hpp"

namespace roost::memory {

/// Who works in a machine, as its commits name them.
struct Author {
  std::string name = "user";
  std::optional<SessionId> session;
};

/// How memory reaches the session that a machine belongs to, if any. The server fills these in.
struct SessionHooks {
  std::function<Author(store::Transaction&, const MachineId&)> author_of;
  std::function<void(store::Transaction&, const MachineId&, const std::string& type, const Json& fields)> tell;
};

}  // namespace roost::memory
