#include "netlink.hpp"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace roost::guest::netlink {

std::string attribute(std::uint16_t type, std::string_view payload) {
  auto bytes = bytes_of(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + payload.size()), type}).append(payload);
  bytes.resize(NLA_ALIGN(bytes.size()));
  return bytes;
}

std::string nested(std::uint16_t type, std::string_view attributes) {
  return attribute(type | NLA_F_NESTED, attributes);
}

std::string text(std::uint16_t type, std::string_view value) {
  return attribute(type, std::string(value) + '\0');
}

std::string number(std::uint16_t type, std::uint32_t value) {
  return attribute(type, bytes_of(htonl(value)));
}

void send(int protocol, const std::vector<Message>& messages, std::string_view action) {
  std::string batch;
  for (const auto& [type, flags, payload] : messages) {
    const nlmsghdr header{static_cast<std::uint32_t>(sizeof header + payload.size()), type,
                          static_cast<std::uint16_t>(flags | NLM_F_REQUEST)};
    batch += bytes_of(header) + payload;
  }
  const Fd socket(check(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol), "{}", action));
  check(::send(socket.get(), batch.data(), batch.size(), 0), "{}", action);

  // The kernel has acted by the time that send() returns, and it answers only a failure.
  struct {
    nlmsghdr header;
    nlmsgerr failure;
  } reply{};
  if (::recv(socket.get(), &reply, sizeof reply, MSG_DONTWAIT) > 0) throw system_error(-reply.failure.error, action);
}

}  // namespace roost::guest::netlink
