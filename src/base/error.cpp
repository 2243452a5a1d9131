#include "base/error.hpp"

#include <csignal>
#include <cstdlib>
#include <system_error>

namespace roost {
namespace {

ErrorKind kind_of(int number) {
  switch (number) {
    case ENOENT: return ErrorKind::not_found;
    case EACCES:
    case EPERM:
    case EROFS: return ErrorKind::forbidden;
    case EEXIST:
    case ENOTEMPTY:
    case EADDRINUSE: return ErrorKind::conflict;
    case EISDIR:
    case ENOTDIR:
    case ELOOP:
    case ENOEXEC:
    case ENAMETOOLONG: return ErrorKind::invalid;
    case E2BIG: return ErrorKind::too_large;
    case EAGAIN:
    case ENOMEM:
    case EMFILE: return ErrorKind::busy;
    case ENOSPC:
    case EDQUOT: return ErrorKind::no_space;
    case EPIPE:
    case ECONNRESET:
    case ECONNREFUSED: return ErrorKind::disconnected;
    default: return ErrorKind::internal;
  }
}

}  // namespace

int Error::http_status() const {
  switch (kind_) {
    case ErrorKind::invalid: return 400;
    case ErrorKind::unauthorized: return 401;
    case ErrorKind::forbidden: return 403;
    case ErrorKind::not_found: return 404;
    case ErrorKind::conflict: return 409;
    case ErrorKind::gone: return 410;
    case ErrorKind::too_large: return 413;
    case ErrorKind::busy: return 429;
    case ErrorKind::internal: return 500;
    case ErrorKind::disconnected:
    case ErrorKind::protocol: return 502;
    case ErrorKind::unavailable: return 503;
    case ErrorKind::timeout: return 504;
    case ErrorKind::no_space: return 507;
  }
  return 500;
}

int Error::exit_code() const {
  return kind_ == ErrorKind::invalid ? 2 : 1;
}

Error system_error(int number, std::string_view action) {
  return {kind_of(number), fmt::format("cannot {}: {}", action, std::generic_category().message(number))};
}

void crash_point(std::string_view name) {
  static const char* const chosen = std::getenv("ROOST_CRASH_AT");
  if (chosen != nullptr && name == chosen) std::raise(SIGKILL);
}

}  // namespace roost
