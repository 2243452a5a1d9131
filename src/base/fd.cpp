#include "base/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/error.hpp"

namespace roost {
namespace {

/// An address holds 107 bytes, so it reaches the file through a descriptor of its folder.
class UnixAddress {
 public:
  explicit UnixAddress(const fs::path& path) : folder_(Fd::open(path.parent_path(), O_PATH | O_DIRECTORY)) {
    const auto name = fmt::format("/proc/self/fd/{}/{}", folder_.get(), path.filename().string());
    if (name.size() >= sizeof address_.sun_path) throw system_error(ENAMETOOLONG, "name the socket " + path.string());
    name.copy(address_.sun_path, name.size());
  }

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Fd folder_;
  sockaddr_un address_{.sun_family = AF_UNIX};
};

/// A parent may hand us standard streams that do not block.
template <class Transfer>
ssize_t blocking(int fd, short events, Transfer transfer) {
  while (true) {
    const auto size = transfer();
    if (size >= 0 || (errno != EINTR && errno != EAGAIN)) return size;
    pollfd wanted{fd, events};
    ::poll(&wanted, 1, -1);
  }
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  if (this != &other) {
    close();
    number_ = other.release();
  }
  return *this;
}

Fd Fd::open(const fs::path& path, int flags, mode_t mode) {
  return Fd(check(::open(path.c_str(), flags | O_CLOEXEC, mode), "open {}", path.string()));
}

Fd Fd::duplicate() const {
  return Fd(check(::fcntl(number_, F_DUPFD_CLOEXEC, 3), "duplicate a descriptor"));
}

void Fd::close() {
  if (number_ >= 0) ::close(release());
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd listen_unix(const fs::path& path) {
  Fd socket(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  ::unlink(path.c_str());
  check(::bind(socket.get(), UnixAddress(path).get(), sizeof(sockaddr_un)), "bind {}", path.string());
  check(::listen(socket.get(), SOMAXCONN), "listen on {}", path.string());
  return socket;
}

Fd connect_unix(const fs::path& path) {
  // Without blocking: a peer that has stopped accepting must not stop the event loop.
  Fd socket(check(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  check(::connect(socket.get(), UnixAddress(path).get(), sizeof(sockaddr_un)), "connect to {}", path.string());
  return socket;
}

void send_with_descriptor(int socket, std::string_view bytes, int attached) {
  iovec data{const_cast<char*>(bytes.data()), bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof attached)> control{};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  auto* header = CMSG_FIRSTHDR(&message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof attached);
  std::memcpy(CMSG_DATA(header), &attached, sizeof attached);
  write_all(socket, bytes.substr(check(::sendmsg(socket, &message, MSG_NOSIGNAL), "send a descriptor")));
}

std::size_t read_some(int fd, std::span<char> into) {
  return check(blocking(fd, POLLIN, [&] { return ::read(fd, into.data(), into.size()); }), "read");
}

std::string read_to_end(int fd) {
  std::string bytes;
  std::array<char, 16384> buffer;  // NOLINT(*-member-init): filled before it is read
  while (const auto size = read_some(fd, buffer)) bytes.append(buffer.data(), size);
  return bytes;
}

void write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(check(blocking(fd, POLLOUT, [&] { return ::write(fd, bytes.data(), bytes.size()); }), "write"));
  }
}

}  // namespace roost
