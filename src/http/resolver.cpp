#include "http/resolver.hpp"

// Newer releases deprecate calls that Debian 12's has no replacement for.
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <sys/epoll.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/stream.hpp"

namespace roost::http {
namespace {

/// One lookup, with a channel of its own, so that a change to resolv.conf holds at once.
class Lookup {
 public:
  explicit Lookup(const std::optional<Address>& server) {
    ares_options options{};
    options.timeout = 2000;
    options.tries = 3;
    options.sock_state_cb = watch_socket;
    options.sock_state_cb_data = this;
    ares_channel channel = nullptr;
    status_ = ares_init_options(&channel, &options, ARES_OPT_SOCK_STATE_CB | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES);
    channel_.reset(channel);
    if (status_ == ARES_SUCCESS && server) status_ = ares_set_servers_ports_csv(channel, to_string(*server).c_str());
    if (status_ != ARES_SUCCESS) fail(ErrorKind::unavailable, "cannot set up DNS: {}", ares_strerror(status_));
  }

  Task<std::vector<IpAddress>> run(std::string host) {
    ares_addrinfo_hints hints{};
    hints.ai_flags = ARES_AI_NOSORT;
    hints.ai_socktype = SOCK_STREAM;
    ares_getaddrinfo(channel_.get(), host.c_str(), nullptr, &hints, take_answer, this);
    while (!done_) {
      co_await race(sockets_.until_readable(), sleep_for(250ms));
      process();
    }
    if (addresses_.empty()) fail(ErrorKind::not_found, "cannot resolve {}: {}", host, ares_strerror(status_));
    // Many hosts have an IPv6 address and no route.
    std::ranges::partition(addresses_, &IpAddress::is_v4);
    co_return addresses_;
  }

 private:
  static void watch_socket(void* self, ares_socket_t socket, int reads, int writes) {
    const int sockets = static_cast<Lookup*>(self)->sockets_.fd();
    epoll_event event{.events = (reads != 0 ? EPOLLIN : 0U) | (writes != 0 ? EPOLLOUT : 0U), .data = {.fd = socket}};
    ::epoll_ctl(sockets, EPOLL_CTL_DEL, socket, nullptr);
    if (event.events != 0) ::epoll_ctl(sockets, EPOLL_CTL_ADD, socket, &event);
  }

  static void take_answer(void* self, int status, int /*timeouts*/, ares_addrinfo* answer) {
    auto& lookup = *static_cast<Lookup*>(self);
    lookup.done_ = true;
    lookup.status_ = status;
    if (answer == nullptr) return;
    for (const auto* node = answer->nodes; node != nullptr; node = node->ai_next) {
      if (const auto address = IpAddress::of(node->ai_addr)) lookup.addresses_.push_back(*address);
    }
    ares_freeaddrinfo(answer);
  }

  void process() {
    for (epoll_event event{}; !done_ && ::epoll_wait(sockets_.fd(), &event, 1, 0) == 1;) {
      const int socket = event.data.fd;
      ares_process_fd(channel_.get(), (event.events & ~EPOLLOUT) != 0 ? socket : ARES_SOCKET_BAD,
                      (event.events & EPOLLOUT) != 0 ? socket : ARES_SOCKET_BAD);
    }
    // With no socket, it looks at its timeouts.
    ares_process_fd(channel_.get(), ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  }

  FdStream sockets_{Fd(check(::epoll_create1(EPOLL_CLOEXEC), "watch sockets"))};
  std::vector<IpAddress> addresses_;
  int status_ = ARES_SUCCESS;
  bool done_ = false;
  /// Last, since its end calls the two functions above.
  std::unique_ptr<ares_channeldata, decltype(&ares_destroy)> channel_{nullptr, ares_destroy};
};

}  // namespace

Task<std::vector<IpAddress>> resolve(std::string host, std::optional<Address> server) {
  if (const auto literal = IpAddress::parse(host)) co_return std::vector{*literal};
  co_return co_await Lookup(server).run(std::move(host));
}

}  // namespace roost::http
