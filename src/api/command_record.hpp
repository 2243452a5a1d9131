#pragma once

#include "wire/messages.hpp"

namespace roost::api {

/// One line of a command's output stream. The last is `exit`, or `error` if the command could not be followed to its
/// end.
struct CommandRecord {
  std::string type;         ///< stdout, stderr, gap, exit or error.
  std::int64_t offset = 0;  ///< Where to go on from.
  std::optional<std::string> data;
  std::optional<Bytes> lost;
  std::optional<int> code;
  std::optional<int> signal;
  std::optional<wire::Limit> limit;
  std::optional<std::string> error;
};
BOOST_DESCRIBE_STRUCT(CommandRecord, (), (type, offset, data, lost, code, signal, limit, error))

struct NewCommand {
  CommandId id;
};
BOOST_DESCRIBE_STRUCT(NewCommand, (), (id))

struct SignalRequest {
  int signal = 0;
};
BOOST_DESCRIBE_STRUCT(SignalRequest, (), (signal))

}  // namespace roost::api
