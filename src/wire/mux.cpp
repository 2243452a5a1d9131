#include "wire/mux.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "wire/frame.hpp"

namespace roost::wire {
namespace {

constexpr std::size_t largest_payload = 64 << 10;
constexpr std::size_t most_accepted_streams = 2048;

/// Writers wait above this, so one busy stream cannot queue far ahead of the others.
constexpr std::size_t outbox_comfort = 128 << 10;

/// Only replies can grow the outbox further: to a peer that keeps asking and never reads.
constexpr std::size_t outbox_limit = 4 << 20;

}  // namespace

struct Mux::Session : std::enable_shared_from_this<Session> {
  Accept accept;
  std::uint32_t next_id = 0;
  std::map<std::uint32_t, Stream*> streams;
  std::string outbox;
  Condition outbox_filled;
  Condition outbox_drained;
  bool ended = false;

  void send(const Frame& frame) {
    if (ended) return;
    append_frame(outbox, frame);
    outbox_filled.notify();
  }

  void signal(std::uint32_t stream, std::uint16_t flags, std::uint32_t credit = 0) {
    send({.type = FrameType::window_update, .flags = flags, .stream = stream, .value = credit});
  }

  void receive(const Frame& frame);
  void receive_new_stream(const Frame& frame);
  void end();
  Task<> read_frames(ByteStream& transport, std::string received);
  Task<> write_frames(ByteStream& transport);
};

class Mux::Stream final : public ByteStream {
 public:
  Stream(std::shared_ptr<Session> session, std::uint32_t id) : session_(std::move(session)), id_(id) {
    session_->streams.emplace(id_, this);
  }

  ~Stream() override {
    if (!reset_ && !(sent_end_ && got_end_)) session_->signal(id_, flag::rst);
    session_->streams.erase(id_);
  }

  Task<std::size_t> read(std::span<char> into) override {
    // What arrived before a reset is still delivered: it is often the reason for the reset.
    while (taken_ == inbox_.size()) {
      if (got_end_) co_return 0;
      throw_if_dead();
      co_await readable_.wait();
    }
    const auto size = inbox_.copy(into.data(), into.size(), taken_);
    taken_ += size;
    if (taken_ == inbox_.size() || taken_ >= window_size / 2) inbox_.erase(0, std::exchange(taken_, 0));
    // Or each of a thousand idle streams would keep room for its busiest moment.
    if (inbox_.empty() && size < 1024) inbox_.shrink_to_fit();
    grant(size);
    co_return size;
  }

  bool swap_buffered(std::string& into) override {
    if (taken_ > 0 || inbox_.size() < largest_payload / 4) return false;
    into.swap(inbox_);
    inbox_.clear();
    grant(into.size());
    return true;
  }

  Task<> write(std::string_view bytes) override {
    while (!bytes.empty()) {
      throw_if_dead();
      if (credit_ == 0) {
        co_await writable_.wait();
      } else if (session_->outbox.size() >= outbox_comfort) {
        co_await session_->outbox_drained.wait();
      } else {
        const auto piece = bytes.substr(0, std::min<std::size_t>(credit_, largest_payload));
        session_->send({.stream = id_, .payload = piece});
        credit_ -= piece.size();
        bytes.remove_prefix(piece.size());
      }
    }
  }

  void close_write() override {
    if (!reset_ && !std::exchange(sent_end_, true)) session_->signal(id_, flag::fin);
  }

  void receive(const Frame& frame) {
    if (frame.payload.size() > granted_ || (got_end_ && !frame.payload.empty())) {
      fail(ErrorKind::protocol, "more data arrived on stream {} than its window allows", id_);
    }
    granted_ -= frame.payload.size();
    inbox_.append(frame.payload);
    credit_ += frame.value;
    got_end_ = got_end_ || (frame.flags & flag::fin) != 0;
    reset_ = reset_ || (frame.flags & flag::rst) != 0;
    wake();
  }

  void wake() {
    readable_.notify();
    writable_.notify();
  }

 private:
  void grant(std::size_t size) {
    owed_ += size;
    if (owed_ < window_size / 2 || got_end_ || reset_) return;
    granted_ += owed_;
    session_->signal(id_, 0, static_cast<std::uint32_t>(std::exchange(owed_, 0)));
  }

  void throw_if_dead() const {
    if (session_->ended) fail(ErrorKind::disconnected, "the machine's channel closed");
    if (reset_) fail(ErrorKind::disconnected, "the other end of the channel reset the stream");
  }

  std::shared_ptr<Session> session_;
  std::uint32_t id_;
  std::string inbox_;
  std::size_t taken_ = 0;
  std::uint64_t credit_ = window_size;   ///< What we may send.
  std::uint64_t granted_ = window_size;  ///< What the peer may send.
  std::uint64_t owed_ = 0;               ///< What was read, and not yet granted again.
  bool sent_end_ = false;
  bool got_end_ = false;
  bool reset_ = false;
  Condition readable_;
  Condition writable_;
};

void Mux::Session::receive(const Frame& frame) {
  if (outbox.size() > outbox_limit) fail(ErrorKind::protocol, "the peer keeps sending and does not read");
  if (frame.type == FrameType::go_away) fail(ErrorKind::disconnected, "the peer closed the channel");

  const bool opens = (frame.flags & flag::syn) != 0;
  if (frame.type == FrameType::ping) {
    if (opens) send({.type = FrameType::ping, .flags = flag::ack, .value = frame.value});
  } else if (opens) {
    receive_new_stream(frame);
  } else if (const auto found = streams.find(frame.stream); found != streams.end()) {
    found->second->receive(frame);
  }
  // Otherwise it crossed our reset of its stream.
}

void Mux::Session::receive_new_stream(const Frame& frame) {
  if (frame.stream % 2 == next_id % 2 || streams.contains(frame.stream)) {
    fail(ErrorKind::protocol, "the peer opened stream {}, which is not its to open", frame.stream);
  }
  if (streams.size() >= most_accepted_streams) {
    signal(frame.stream, flag::rst);
    return;
  }
  auto stream = std::make_unique<Stream>(shared_from_this(), frame.stream);
  signal(frame.stream, flag::ack);
  stream->receive(frame);
  accept(std::move(stream));
}

void Mux::Session::end() {
  ended = true;
  outbox_drained.notify();
  for (const auto& [id, stream] : streams) stream->wake();
}

Task<> Mux::Session::read_frames(ByteStream& transport, std::string received) {
  FrameParser parser;
  parser.feed(received);
  while (true) {
    while (const auto frame = parser.next()) receive(*frame);
    const auto size = co_await transport.read(parser.room());
    if (size == 0) fail(ErrorKind::disconnected, "the machine's channel closed");
    parser.fed(size);
  }
}

Task<> Mux::Session::write_frames(ByteStream& transport) {
  std::string batch;
  while (true) {
    while (outbox.empty()) co_await outbox_filled.wait();
    batch.clear();
    batch.swap(outbox);
    outbox_drained.notify();
    co_await transport.write(batch);
  }
}

Mux::Mux(Side side, Accept accept) : session_(std::make_shared<Session>()) {
  session_->accept = std::move(accept);
  session_->next_id = side == Side::host ? 1 : 2;
}

Mux::~Mux() {
  session_->end();
}

Task<> Mux::run(ByteStream& transport, std::string received) {
  const auto session = session_;
  try {
    co_await race(session->read_frames(transport, std::move(received)), session->write_frames(transport));
  } catch (...) {
    session->end();
    throw;
  }
}

std::unique_ptr<ByteStream> Mux::open() {
  const auto id = std::exchange(session_->next_id, session_->next_id + 2);
  session_->signal(id, flag::syn);
  return std::make_unique<Stream>(session_, id);
}

}  // namespace roost::wire
