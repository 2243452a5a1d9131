#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/async.hpp"
#include "base/fd.hpp"

namespace roost {

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Waits for at least one byte. Returns 0 at the end, and throws `disconnected` if the stream was cut short.
  virtual Task<std::size_t> read(std::span<char> into) = 0;

  /// A source that holds much in a string of its own may swap it with `into`, which saves a copy.
  virtual bool swap_buffered(std::string& /*into*/) { return false; }
};

class ByteSink {
 public:
  virtual ~ByteSink() = default;

  /// Waits while the reader is behind. One write at a time.
  virtual Task<> write(std::string_view bytes) = 0;
};

class ByteStream : public ByteSource, public ByteSink {
 public:
  /// Tells the peer that nothing more follows. Reading goes on.
  virtual void close_write() = 0;
};

/// A pipe, socket, terminal or character device, which this makes non-blocking.
class FdStream final : public ByteStream {
 public:
  explicit FdStream(Fd fd);
  ~FdStream() override;

  Task<std::size_t> read(std::span<char> into) override;
  Task<> write(std::string_view bytes) override;
  void close_write() override;

  /// For a writer that must know how far it got when it is cancelled.
  Task<std::size_t> write_some(std::string_view bytes);
  Task<> until_readable();

  /// For a listening socket: the next connection.
  Task<Fd> accept();
  int fd() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A regular file, read and written on the thread pool.
class FileStream final : public ByteSource, public ByteSink {
 public:
  explicit FileStream(Fd file) : file_(std::move(file)) {}

  Task<std::size_t> read(std::span<char> into) override;
  Task<> write(std::string_view bytes) override;

 private:
  Fd file_;
};

/// Bytes that are all there, and that outlive it.
class StringSource final : public ByteSource {
 public:
  explicit StringSource(std::string_view bytes) : rest_(bytes) {}

  Task<std::size_t> read(std::span<char> into) override;

 private:
  std::string_view rest_;
};

/// A stream whose first bytes can be looked at, and are still read afterwards.
class Lookahead final : public ByteStream {
 public:
  explicit Lookahead(std::unique_ptr<ByteStream> stream, std::string seen = {})
      : stream_(std::move(stream)), seen_(std::move(seen)) {}

  std::string_view seen() const { return seen_; }

  /// Adds to seen(). False at the end of the stream.
  Task<bool> look_further();

  Task<std::size_t> read(std::span<char> into) override;
  Task<> write(std::string_view bytes) override { return stream_->write(bytes); }
  void close_write() override { stream_->close_write(); }

 private:
  std::unique_ptr<ByteStream> stream_;
  std::string seen_;
};

/// Room to read into that follows the traffic: small for the many streams that idle, and large for bulk.
class ReadBuffer {
 public:
  /// Valid until the next call. Empty at the end.
  Task<std::string_view> read(ByteSource& source);

 private:
  std::string bytes_;
  std::size_t last_ = 0;
};

/// Fills `into`. Returns false if the source had already ended, and throws if it ends midway.
Task<bool> read_exactly(ByteSource& source, std::span<char> into);

/// Throws `too_large` past the limit.
Task<std::string> read_all(ByteSource& source, Bytes limit);

/// Until the source ends.
Task<> copy(ByteSource& source, ByteSink& sink);

/// Reads to the end, and keeps nothing.
Task<> drain(ByteSource& source);

/// One direction of a relay: copies, and then passes on the end. Throws if `from` is cut short. A failed write only
/// ends it, since the last words of the peer that left are still on their way in the other direction.
Task<> forward(ByteSource& from, ByteStream& to);

}  // namespace roost
