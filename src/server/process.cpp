#include "server/process.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

namespace roost::server {
namespace {

void raise_descriptor_limit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 65536);
  ::setrlimit(RLIMIT_NOFILE, &files);
}

/// Bulk traffic frees and takes buffers of 128 KiB all the time. By default each goes back to the kernel, and is
/// faulted in again.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 1 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

}  // namespace

Task<Fd> lock_home(const Home& home) {
  // A client that is checking for a server holds the lock for a moment, and so does a server that was just killed.
  for (const auto deadline = Clock::now() + 2s; Clock::now() < deadline; co_await sleep_for(10ms)) {
    if (auto lock = try_lock(home.lock_file())) {
      fs::remove(home.address_file());
      co_return std::move(*lock);
    }
  }
  fail(ErrorKind::conflict, "a server is already running in {}; `roost down` stops it", home.root().string());
}

void tune_process() {
  ::umask(077);
  raise_descriptor_limit();
  keep_freed_memory();
}

void announce_readiness() {
  auto path = environment("NOTIFY_SOCKET").value_or("");
  sockaddr_un address{AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  if (path[0] == '@') path[0] = '\0';
  std::ranges::copy(path, address.sun_path);
  constexpr std::string_view message = "READY=1";
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), message.data(), message.size(), 0, reinterpret_cast<const sockaddr*>(&address),
           offsetof(sockaddr_un, sun_path) + path.size());
}

}  // namespace roost::server
