#pragma once

#include "api/router.hpp"

namespace roost::api {

/// For a call that can wait for long: for a command that does not read, or a machine that someone paused.
inline Task<> while_client_waits(Call& call, Task<> task) {
  const auto notice_departure = [&]() -> Task<> {
    co_await call.request.until_client_leaves();
    fail(ErrorKind::disconnected, "the client left");
  };
  co_await race(std::move(task), notice_departure());
}

}  // namespace roost::api
