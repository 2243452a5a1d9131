#include "outlet.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/log.hpp"
#include "mounts.hpp"
#include "wire/messages.hpp"
#include "wire/record.hpp"

namespace roost::guest {
namespace {

/// Fewer than the channel's limit on streams, so that the host's own requests always find room. Further ones wait.
constexpr int most_open = 1536;

Fd listen_for_calls() {
  const auto folder = fs::path(handover) / "run/roost";
  mount_at(folder, "tmpfs", "tmpfs", 0, "mode=755,size=4k");
  auto socket = listen_unix(folder / "host.sock");
  check(::chmod((folder / "host.sock").c_str(), 0666), "open host.sock to every user");
  return socket;
}

/// With it, closing resets the connection, and so a transfer that was cut short cannot pass for a whole one.
void set_abortive(int socket, bool abortive) {
  const linger option{abortive ? 1 : 0, 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

}  // namespace

Outlet::Outlet(bool for_containers) : calls_(listen_for_calls()) {
  try {
    auto capture = capture_traffic(for_containers);
    connections_.emplace(std::move(capture.connections));
    queries_.emplace(std::move(capture.queries));
  } catch (const Error& error) {
    // A container on a host with no nftables.
    log::warn("the machine has no network: {}", error.what());
  }
}

Task<> Outlet::answer_queries() {
  while (true) {
    co_await queries_->until_readable();
    // A few at a time, so that a flood of them cannot keep init from the host.
    for (int count = 0; count < 32 && answer_query(); ++count) {
    }
  }
}

/// The reply goes back with the query's IP_PKTINFO, so that it comes from the address that the query was turned to.
bool Outlet::answer_query() {
  std::array<char, 1500> query{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in_pktinfo))> arrival{};
  sockaddr_in sender{};
  iovec bytes{query.data(), query.size()};
  msghdr message{&sender, sizeof sender, &bytes, 1, arrival.data(), arrival.size()};
  const auto size = ::recvmsg(queries_->fd(), &message, 0);
  if (size < 0) return false;
  auto reply = names_.answer({query.data(), static_cast<std::size_t>(size)});
  bytes = {reply.data(), reply.size()};
  if (!reply.empty()) ::sendmsg(queries_->fd(), &message, 0);
  return true;
}

Task<> Outlet::run() {
  const auto as_egress = [this](int connection) {
    const int on = 1;
    ::setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const auto [address, port] = original_destination(connection);
    return wire::encode_request(wire::Egress{names_.host_at(address), port});
  };
  const auto as_call = [](int /*connection*/) { return wire::encode_request(wire::HostCall{}); };
  if (!connections_) return accept_all(calls_, as_call);
  return both(accept_all(calls_, as_call), both(accept_all(*connections_, as_egress), answer_queries()));
}

std::shared_ptr<void> Outlet::use(wire::Mux& mux, Scope& relays) {
  mux_ = &mux;
  relays_ = &relays;
  changed_.notify();
  return {nullptr, [this](void* /*nothing*/) { mux_ = nullptr; }};
}

Task<> Outlet::accept_all(FdStream& listener, Opening opening) {
  while (true) {
    Fd connection;
    try {
      connection = co_await listener.accept();
    } catch (const Error& error) {
      log::warn("{}", error.what());
    }
    if (!connection) {
      co_await sleep_for(1s);
      continue;
    }
    while (mux_ == nullptr || open_ >= most_open) co_await changed_.wait();
    ++open_;
    const std::shared_ptr<void> place(nullptr, [this](void* /*nothing*/) {
      --open_;
      changed_.notify();
    });
    relays_->spawn(relay(std::move(connection), opening, *mux_, place));
  }
}

Task<> Outlet::relay(Fd connection, Opening opening, wire::Mux& mux, std::shared_ptr<void> /*place*/) {
  FdStream program(std::move(connection));
  set_abortive(program.fd(), true);
  try {
    const auto request = opening(program.fd());
    const auto host = mux.open();
    co_await host->write(request);
    co_await both(forward(program, *host), forward(*host, program));
    set_abortive(program.fd(), false);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the reset tells the program
  }
}

}  // namespace roost::guest
