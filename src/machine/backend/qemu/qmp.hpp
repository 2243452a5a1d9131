#pragma once

#include "base/json.hpp"
#include "base/stream.hpp"

namespace roost::machine {

/// A client of the QEMU Machine Protocol. The caller sets the time limit.
class Qmp {
 public:
  explicit Qmp(const fs::path& socket) : socket_(connect_unix(socket)) {}

  /// Makes the connection ready for a snapshot, in either direction, that leaves out the RAM, which is a file already.
  Task<> prepare_migration();

  /// `descriptor`, unless it is -1, travels with the command.
  Task<> execute(std::string command, JsonObject arguments = {}, int descriptor = -1);
  Task<> until_migrated();

 private:
  Task<JsonObject> read_message();

  FdStream socket_;
  std::string input_;
  std::string migration_status_;
};

}  // namespace roost::machine
