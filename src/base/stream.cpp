#include "base/stream.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>

#include "base/error.hpp"

namespace roost {
namespace {

namespace asio = boost::asio;

void throw_if(const boost::system::error_code& error, std::string_view action) {
  if (error == asio::error::operation_aborted) throw boost::system::system_error(error);
  if (error) throw Error(ErrorKind::disconnected, system_error(error.value(), action).what());
}

}  // namespace

struct FdStream::State {
  asio::posix::stream_descriptor descriptor;
};

FdStream::FdStream(Fd fd) : state_(new State{{current_executor(), fd.get()}}) {
  fd.release();
  state_->descriptor.native_non_blocking(true);
}

FdStream::~FdStream() = default;

Task<std::size_t> FdStream::read(std::span<char> into) {
  boost::system::error_code error;
  const auto size = co_await state_->descriptor.async_read_some(asio::buffer(into.data(), into.size()),
                                                                asio::redirect_error(asio::use_awaitable, error));
  // A terminal's master side reports the end as EIO.
  if (error == asio::error::eof || error == boost::system::errc::io_error) co_return 0;
  throw_if(error, "read");
  co_return size;
}

Task<std::size_t> FdStream::write_some(std::string_view bytes) {
  boost::system::error_code error;
  const auto size = co_await state_->descriptor.async_write_some(asio::buffer(bytes.data(), bytes.size()),
                                                                 asio::redirect_error(asio::use_awaitable, error));
  throw_if(error, "write");
  co_return size;
}

Task<> FdStream::write(std::string_view bytes) {
  while (!bytes.empty()) bytes.remove_prefix(co_await write_some(bytes));
}

void FdStream::close_write() {
  ::shutdown(fd(), SHUT_WR);
}

Task<> FdStream::until_readable() {
  // Asio reuses a closed descriptor's state, and can then end this wait with news that was meant for that one.
  pollfd wanted{.fd = fd(), .events = POLLIN};
  do {
    boost::system::error_code error;
    co_await state_->descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                                           asio::redirect_error(asio::use_awaitable, error));
    throw_if(error, "wait for input");
  } while (::poll(&wanted, 1, 0) <= 0);
}

Task<Fd> FdStream::accept() {
  while (true) {
    Fd connection(::accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
    if (connection) co_return connection;
    if (errno != EAGAIN && errno != ECONNABORTED && errno != EINTR) throw system_error(errno, "accept a connection");
    co_await until_readable();
  }
}

int FdStream::fd() const {
  return state_->descriptor.native_handle();
}

Task<std::size_t> FileStream::read(std::span<char> into) {
  return offload([this, into] { return read_some(file_.get(), into); });
}

Task<> FileStream::write(std::string_view bytes) {
  return offload([this, bytes] { write_all(file_.get(), bytes); });
}

Task<std::size_t> StringSource::read(std::span<char> into) {
  const auto size = rest_.copy(into.data(), into.size());
  rest_.remove_prefix(size);
  co_return size;
}

Task<bool> Lookahead::look_further() {
  std::string more(2048, '\0');
  const auto size = co_await stream_->read(more);
  seen_.append(more, 0, size);
  co_return size > 0;
}

Task<std::size_t> Lookahead::read(std::span<char> into) {
  if (seen_.empty()) co_return co_await stream_->read(into);
  const auto size = seen_.copy(into.data(), into.size());
  seen_ = seen_.substr(size);
  co_return size;
}

Task<std::string_view> ReadBuffer::read(ByteSource& source) {
  constexpr std::size_t small = 2 << 10;
  constexpr std::size_t large = 128 << 10;
  if (source.swap_buffered(bytes_)) {
    last_ = bytes_.size();
    co_return bytes_;
  }
  if (last_ < small / 2 && bytes_.size() != small) {
    std::string(small, '\0').swap(bytes_);
  } else if (last_ == bytes_.size() && last_ < large) {
    bytes_.resize(std::min(last_ * 8, large));
  }
  last_ = co_await source.read(bytes_);
  co_return std::string_view(bytes_.data(), last_);
}

Task<bool> read_exactly(ByteSource& source, std::span<char> into) {
  for (std::size_t at = 0; at < into.size();) {
    const auto size = co_await source.read(into.subspan(at));
    if (size == 0 && at == 0) co_return false;
    if (size == 0) fail(ErrorKind::disconnected, "the stream ended in the middle of a message");
    at += size;
  }
  co_return true;
}

Task<std::string> read_all(ByteSource& source, Bytes limit) {
  std::string bytes;
  std::string buffer(16 << 10, '\0');
  while (const auto size = co_await source.read(buffer)) {
    bytes.append(buffer, 0, size);
    if (std::cmp_greater(bytes.size(), limit.count)) {
      fail(ErrorKind::too_large, "the input is larger than the limit of {}", to_string(limit));
    }
  }
  co_return bytes;
}

Task<> copy(ByteSource& source, ByteSink& sink) {
  ReadBuffer buffer;
  for (std::string_view bytes; !(bytes = co_await buffer.read(source)).empty();) co_await sink.write(bytes);
}

Task<> drain(ByteSource& source) {
  ReadBuffer buffer;
  while (!(co_await buffer.read(source)).empty()) {
  }
}

Task<> forward(ByteSource& from, ByteStream& to) {
  ReadBuffer buffer;
  for (std::string_view bytes; !(bytes = co_await buffer.read(from)).empty();) {
    try {
      co_await to.write(bytes);
    } catch (const Error&) {
      co_return;
    }
  }
  to.close_write();
}

}  // namespace roost
