#include "ports.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "wire/messages.hpp"
#include "wire/record.hpp"

namespace roost::guest {
namespace {

template <class Address>
Task<Fd> try_connect(int family, Address address) {
  Fd socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // On loopback it is settled at once, unless the listener's queue is full.
  for (const auto deadline = Clock::now() + 20s; Clock::now() < deadline;) {
    if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) co_return socket;
    if (errno == EALREADY) {
      co_await sleep_for(10ms);
    } else if (errno != EINPROGRESS) {
      break;
    }
  }
  co_return Fd();
}

}  // namespace

Task<> serve_port(int port, ByteStream& host) {
  const auto number = htons(static_cast<std::uint16_t>(port));
  auto socket = co_await try_connect(AF_INET, sockaddr_in{AF_INET, number, {htonl(INADDR_LOOPBACK)}});
  if (!socket) socket = co_await try_connect(AF_INET6, sockaddr_in6{AF_INET6, number, 0, in6addr_loopback});
  if (!socket) fail(ErrorKind::unavailable, "nothing in the machine listens on port {}", port);

  FdStream program(std::move(socket));
  try {
    co_await host.write(wire::encode_reply(wire::Done{}));
    co_await both(forward(program, host), forward(host, program));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): one side has left, and the other sees the end
  }
}

}  // namespace roost::guest
