#include "api/port_relay.hpp"

#include "api/preview_headers.hpp"

namespace roost::api {
namespace {

class Relay : public std::enable_shared_from_this<Relay> {
 public:
  explicit Relay(PortVisit visit) : visit_(std::move(visit)) {}

  Task<http::Response> answer(http::Request& request) {
    co_await race(exchange(request), visit_.until_cut());
    if (head_.status > 599 || (head_.status == 101 && !asks_for_websocket(request.head())))
      fail(ErrorKind::protocol, "the program on port {} answered with the status {}", visit_.port, head_.status);
    if (!visit_.holds_to_the_end) visit_.access.hold.reset();
    co_return head_.status == 101 ? socket_response() : body_response();
  }

 private:
  Task<> exchange(http::Request& request) {
    program_ = co_await visit_.access.guest->open(wire::Connect{visit_.port});
    try {
      co_await wire::read_reply<wire::Done>(*program_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable) throw;
      fail(error.kind(), "nothing in the machine listens on port {}; start the program there, and load this page again",
           visit_.port);
    }
    reader_.emplace(*program_, http::Direction::responses);
    co_await race(send(request), receive_head(request.head().method));
  }

  /// Ends only if the client leaves.
  Task<> send(http::Request& request) {
    http::ChunkedSink chunks(*program_);
    auto& sink = request.head().is_chunked ? static_cast<ByteSink&>(chunks) : *program_;
    ReadBuffer buffer;
    bool is_taken = co_await succeeds(program_->write(visit_.head));
    for (std::string_view bytes; is_taken && !(bytes = co_await buffer.read(request)).empty();)
      is_taken = co_await succeeds(sink.write(bytes));
    if (is_taken && request.head().is_chunked) co_await succeeds(chunks.finish());
    is_sent_ = true;
    sent_.notify();
    co_await (is_taken ? request.until_client_leaves() : forever());
    fail(ErrorKind::disconnected, "the client left");
  }

  /// A program that stops reading may still have answered.
  static Task<bool> succeeds(Task<> write) {
    try {
      co_await std::move(write);
      co_return true;
    } catch (const Error&) {
      co_return false;
    }
  }

  Task<> receive_head(std::string method) {
    try {
      head_ = co_await reader_->read_response(method);
    } catch (const Error& error) {
      fail(ErrorKind::protocol, "the program on port {} gave no answer in plain HTTP: {}", visit_.port, error.what());
    }
    // A refusal need not wait for the rest of the body.
    if (head_.status < 300) co_await within(10min, "sending the request's body", until_sent());
  }

  Task<> until_sent() {
    while (!is_sent_) co_await sent_.wait();
  }

  http::Response body_response() {
    http::Response response{head_.status, visit_.headers_for_client(head_)};
    if (head_.status == 204 || head_.status == 304) return response;
    if (head_.content_length && !head_.is_chunked)
      response.headers.add("Content-Length", std::to_string(head_.content_length->count));
    response.stream = [self = shared_from_this()](ByteSink& client) {
      return race(self->pass_on(*self->reader_, client), self->visit_.until_cut());
    };
    return response;
  }

  http::Response socket_response() {
    http::Response response{101, visit_.headers_for_client(head_)};
    response.headers.add("Connection", "Upgrade");
    response.headers.add("Upgrade", "websocket");
    response.take_over = [self = shared_from_this()](ByteStream& client, std::string received) {
      return race(race(self->pipe(client, std::move(received), *self->program_),
                       self->pipe(*self->program_, self->reader_->take_rest(), client)),
                  self->visit_.until_cut());
    };
    return response;
  }

  Task<> pipe(ByteSource& from, std::string received, ByteStream& to) {
    if (!received.empty()) co_await to.write(received);
    co_await pass_on(from, to);
    to.close_write();
    // For the other side's last words.
    co_await sleep_for(5s);
  }

  Task<> pass_on(ByteSource& from, ByteSink& to) {
    ReadBuffer buffer;
    for (std::string_view bytes; !(bytes = co_await buffer.read(from)).empty();) {
      visit_.note_traffic();
      co_await to.write(bytes);
    }
  }

  PortVisit visit_;
  std::unique_ptr<ByteStream> program_;
  std::optional<http::Reader> reader_;
  http::Head head_;
  bool is_sent_ = false;
  Condition sent_;
};

}  // namespace

void require_tenants_port(int port) {
  if (port == 61953) fail(ErrorKind::invalid, "port {} is Roost's own; name that of your program", port);
}

Task<http::Response> relay_to_port(PortVisit visit, http::Request& request) {
  require_tenants_port(visit.port);
  const auto relay = std::make_shared<Relay>(std::move(visit));
  co_return co_await relay->answer(request);
}

}  // namespace roost::api
