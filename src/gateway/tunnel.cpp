#include "gateway/tunnel.hpp"

#include "gateway/counted.hpp"

namespace roost::gateway {
namespace {

/// A client that has closed looks the same as one that has only finished sending. Linux waits as long for a peer's end.
constexpr Duration half_open_patience = 60s;

/// A request line that came slowly enough was taken for another protocol, and its Host would go unchecked. This fails
/// before the server has all of such a line.
class NotHttp final : public ByteSource {
 public:
  explicit NotHttp(ByteSource& source) : source_(source) {}

  Task<std::size_t> read(std::span<char> into) override {
    const auto size = co_await source_.read(into);
    for (std::size_t at = 0; at < size && is_in_first_line_; ++at) see(into[at]);
    co_return size;
  }

 private:
  void see(char letter) {
    if (tail_.empty() && (letter == '\r' || letter == '\n')) return;
    is_in_first_line_ = std::iscntrl(static_cast<unsigned char>(letter)) == 0 || letter == '\t';
    tail_ += letter;
    tail_.erase(0, tail_.size() - std::min(tail_.size(), version.size()));
    if (tail_ == version) fail(ErrorKind::forbidden, "its HTTP request came too slowly to be checked");
  }

  static constexpr std::string_view version = " HTTP/1.";

  ByteSource& source_;
  std::string tail_;
  bool is_in_first_line_ = true;
};

}  // namespace

Task<> run_tunnel(const Passage& passage, ByteStream& client, ByteStream& server, identity::AuditEntry& entry) {
  NotHttp checked(client);
  Counted sent(checked, entry.sent, passage.origin);
  Counted received(server, entry.received, passage.origin);
  bool has_client_ended = false;
  bool has_server_ended = false;

  const auto send_up = [&]() -> Task<> {
    co_await forward(sent, server);
    has_client_ended = true;
    if (has_server_ended) co_return;
    for (Bytes before{-1}; before != entry.received; co_await sleep_for(half_open_patience)) before = entry.received;
    fail(ErrorKind::timeout, "the client had ended, and the server fell silent");
  };
  const auto send_down = [&]() -> Task<> {
    co_await forward(received, client);
    has_server_ended = true;
    if (!has_client_ended) co_await forever();
  };
  try {
    co_await race(race(send_up(), send_down()), passage.until_forbidden(nullptr));
  } catch (const Error& error) {
    entry.detail = error.what();
    throw;
  }
}

}  // namespace roost::gateway
