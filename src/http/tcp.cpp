#include "http/tcp.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>

#include "base/error.hpp"

namespace roost::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace

Listener listen_tcp(const Address& address) {
  boost::system::error_code error;
  const auto found = tcp::resolver(current_executor())
                         .resolve(address.host, std::to_string(address.port), tcp::resolver::passive, error);
  if (error) fail(ErrorKind::invalid, "cannot listen on {}: {}", to_string(address), error.message());

  auto endpoint = found.begin()->endpoint();
  Fd socket(check(::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  auto size = static_cast<socklen_t>(endpoint.size());
  if (::bind(socket.get(), endpoint.data(), size) < 0 || ::listen(socket.get(), SOMAXCONN) < 0) {
    const auto cause = system_error(errno, "listen on " + to_string(address));
    fail(cause.kind(), "{}; choose another address with --listen", cause.what());
  }
  ::getsockname(socket.get(), endpoint.data(), &size);
  return {std::move(socket), {endpoint.address().to_string(), endpoint.port()}, endpoint.address().is_loopback()};
}

Task<Fd> connect_tcp(Address address) {
  boost::system::error_code error;
  std::vector<tcp::endpoint> endpoints;
  if (const auto literal = asio::ip::make_address(address.host, error); !error) {
    endpoints.emplace_back(literal, address.port);
  } else {
    tcp::resolver resolver(current_executor());
    for (const auto& entry : co_await resolver.async_resolve(address.host, std::to_string(address.port),
                                                             asio::redirect_error(asio::use_awaitable, error))) {
      endpoints.push_back(entry.endpoint());
    }
  }
  for (const auto& endpoint : endpoints) {
    tcp::socket socket(current_executor());
    co_await socket.async_connect(endpoint, asio::redirect_error(asio::use_awaitable, error));
    if (error == asio::error::operation_aborted) throw boost::system::system_error(error);
    if (error) continue;
    Fd connected(socket.release());
    ::fcntl(connected.get(), F_SETFD, FD_CLOEXEC);
    tune_tcp(connected);
    co_return connected;
  }
  fail(ErrorKind::unavailable, "cannot connect to {}: {}", to_string(address), error.message());
}

bool is_from_this_host(const Fd& socket) {
  tcp::endpoint ours;
  tcp::endpoint theirs;
  auto our_size = static_cast<socklen_t>(ours.capacity());
  auto their_size = our_size;
  return ::getsockname(socket.get(), ours.data(), &our_size) == 0 &&
         ::getpeername(socket.get(), theirs.data(), &their_size) == 0 &&
         (theirs.address().is_loopback() || theirs.address() == ours.address());
}

void tune_tcp(const Fd& socket) {
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket.get(), IPPROTO_TCP, TCP_KEEPCNT, 3);
}

}  // namespace roost::http
