#pragma once

#include <sys/types.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace roost {

namespace fs = std::filesystem;

/// Owns a file descriptor. Everything here creates descriptors that close on exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { close(); }

  static Fd open(const fs::path& path, int flags, mode_t mode = 0600);

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }
  Fd duplicate() const;
  void close();

 private:
  int number_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

Pipe make_pipe();
std::pair<Fd, Fd> make_socket_pair();

/// These two take a path of any length. Listening replaces an old socket file.
Fd listen_unix(const fs::path& path);
Fd connect_unix(const fs::path& path);

/// Sends `bytes`, with a copy of the descriptor `attached`.
void send_with_descriptor(int socket, std::string_view bytes, int attached);

// Blocking I/O.

/// Returns 0 at the end.
std::size_t read_some(int fd, std::span<char> into);
std::string read_to_end(int fd);
void write_all(int fd, std::string_view bytes);

}  // namespace roost
