#include "api/preview_visit.hpp"

#include "api/preview_headers.hpp"
#include "base/digest.hpp"

namespace roost::api {
namespace {

constexpr std::string_view link_path = "/.roost/open";

/// By their hashes, so that the time it takes tells nothing of either.
bool is_same(std::string_view given, std::string_view expected) {
  return sha256(given) == sha256(expected);
}

std::string cookie_name(const Preview& preview) {
  return "roost_" + preview.id.str();
}

Error ending_of(const Preview& preview) {
  return {ErrorKind::gone, fmt::format("this preview {}; make another in the app, or with `roost preview`",
                                       preview.is_revoked ? "was revoked" : "has expired")};
}

Task<> cut_at_end(Preview& preview) {
  // In steps, since timers stand still while the host is suspended.
  while (!preview.has_ended())
    co_await race(preview.revoked.wait(), sleep_for(std::min<Duration>(preview.expires_at - now(), 1min)));
  throw ending_of(preview);
}

/// The secret leaves the address before a page of the machine's can read it there.
http::Response open_link(const Preview& preview, const http::Query& query) {
  if (!query.contains("key") || !is_same(query.at("key"), preview.link_key))
    fail(ErrorKind::forbidden, "this is not the preview's link; copy all of it, from `roost preview ls`");
  http::Response response{303};
  response.headers.add("Location", "/");
  response.headers.add("Referrer-Policy", "no-referrer");
  response.headers.add(
      "Set-Cookie",
      fmt::format("{}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}", cookie_name(preview), preview.cookie_value,
                  (preview.expires_at - now()) / 1s + 1, preview.origin.starts_with("https:") ? "; Secure" : ""));
  return response;
}

void require_admission(const Preview& preview, const http::Head& head) {
  if (std::ranges::none_of(cookies_named(head, cookie_name(preview)),
                           [&](const std::string& value) { return is_same(value, preview.cookie_value); })) {
    fail(ErrorKind::forbidden, "this preview is private; open it by its link, from the app or `roost preview ls`");
  }
  if (!is_from_own_page(head, preview.origin)) fail(ErrorKind::forbidden, "only a preview's own pages may use it");
  // It would outlive the preview, and see the link of the next one on this port.
  if (preview.host_port && head.headers.find("Service-Worker"))
    fail(ErrorKind::forbidden, "a preview can have a service worker only if the server has a preview_domain");
}

bool asks_for(const http::Head& request, std::string_view type) {
  const auto wishes = request.headers.tokens("Accept");
  return request.method == "GET" && !wishes.empty() && wishes.front().starts_with(type);
}

/// One request and its response, on a connection of their own to the program in the machine.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(std::shared_ptr<Preview> preview, std::shared_ptr<machine::Machine> machine)
      : preview_(std::move(preview)), machine_(std::move(machine)) {}

  Task<http::Response> answer(http::Request& request) {
    const auto& asked = request.head();
    const bool is_socket = asks_for_websocket(asked);
    const bool is_lasting = is_socket || asks_for(asked, "text/event-stream");
    if (asks_for(asked, "text/html")) preview_->has_connected = false;
    // Pages reconnect by themselves, so one that was left open would undo every pause.
    const bool may_wake = !is_lasting || !std::exchange(preview_->has_connected, true);
    if (may_wake) preview_->last_request = Clock::now();

    co_await race(exchange(request, may_wake), cut_at_end(*preview_));
    if (head_.status > 599 || (head_.status == 101 && !is_socket))
      fail(ErrorKind::protocol, "the program on port {} answered with the status {}", preview_->port, head_.status);
    if (is_lasting) access_.hold.reset();
    co_return head_.status == 101 ? socket_response() : body_response();
  }

 private:
  Task<> exchange(http::Request& request, bool may_wake) {
    access_ = machine_->link().value_or(machine::Access{});
    if (may_wake) access_ = co_await machine_->use();
    if (!access_.guest) fail(ErrorKind::unavailable, "the machine is asleep; load the page again to wake it");
    program_ = co_await access_.guest->open(wire::Connect{preview_->port});
    try {
      co_await wire::read_reply<wire::Done>(*program_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unavailable) throw;
      fail(error.kind(), "nothing in the machine listens on port {}; start the program there, and load this page again",
           preview_->port);
    }
    reader_.emplace(*program_, http::Direction::responses);
    co_await race(send(request), receive_head(request.head().method));
  }

  /// Ends only if the client leaves.
  Task<> send(http::Request& request) {
    http::ChunkedSink chunks(*program_);
    auto& sink = request.head().is_chunked ? static_cast<ByteSink&>(chunks) : *program_;
    ReadBuffer buffer;
    bool is_taken = co_await succeeds(program_->write(head_for_guest(request.head(), preview_->port)));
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
      fail(ErrorKind::protocol, "the program on port {} gave no answer in plain HTTP: {}", preview_->port,
           error.what());
    }
    // A refusal need not wait for the rest of the body.
    if (head_.status < 300) co_await within(10min, "sending the request's body", until_sent());
  }

  Task<> until_sent() {
    while (!is_sent_) co_await sent_.wait();
  }

  http::Response body_response() {
    http::Response response{head_.status, headers_for_browser(head_, preview_->port)};
    if (head_.status == 204 || head_.status == 304) return response;
    if (head_.content_length && !head_.is_chunked)
      response.headers.add("Content-Length", std::to_string(head_.content_length->count));
    response.stream = [self = shared_from_this()](ByteSink& client) {
      return race(self->pass_on(*self->reader_, client), cut_at_end(*self->preview_));
    };
    return response;
  }

  http::Response socket_response() {
    http::Response response{101, headers_for_browser(head_, preview_->port)};
    response.headers.add("Connection", "Upgrade");
    response.headers.add("Upgrade", "websocket");
    response.take_over = [self = shared_from_this()](ByteStream& client, std::string received) {
      return race(race(self->pipe(client, std::move(received), *self->program_),
                       self->pipe(*self->program_, self->reader_->take_rest(), client)),
                  cut_at_end(*self->preview_));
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
      // A heartbeat looks like any other traffic, so that puts off a pause only for a while.
      if (Clock::now() - preview_->last_request < preview_->awake) machine_->hold().reset();
      co_await to.write(bytes);
    }
  }

  std::shared_ptr<Preview> preview_;
  std::shared_ptr<machine::Machine> machine_;
  machine::Access access_;
  std::unique_ptr<ByteStream> program_;
  std::optional<http::Reader> reader_;
  http::Head head_;
  bool is_sent_ = false;
  Condition sent_;
};

}  // namespace

std::string Preview::link() const {
  return fmt::format("{}{}?key={}", origin, link_path, link_key);
}

Task<http::Response> visit(std::shared_ptr<Preview> preview, std::shared_ptr<machine::Machine> machine,
                           http::Request& request) {
  try {
    const auto& target = request.head().target;
    if (preview->has_ended()) throw ending_of(*preview);
    if (!machine) fail(ErrorKind::gone, "this preview's machine was removed");
    if (target.substr(0, target.find('?')) == link_path) co_return open_link(*preview, request.target().query);
    require_admission(*preview, request.head());
    const auto relay = std::make_shared<Relay>(preview, machine);
    co_return co_await relay->answer(request);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
    co_return preview_error_page(error.http_status(), error.what());
  }
}

http::Response preview_error_page(int status, std::string_view text) {
  auto escaped = replace_all(replace_all(printable(text), "&", "&amp;"), "<", "&lt;");
  if (!escaped.empty()) escaped[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(escaped[0])));
  http::Response response{.status = status};
  response.body = fmt::format(R"(<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Roost preview</title>
<body style="font: 1.1rem/1.5 system-ui; max-width: 32rem; margin: 20vh auto; padding: 0 1.5rem">
<h1>Roost preview</h1>
<p>{}.</p>
)",
                              escaped);
  response.headers.add("Content-Type", "text/html; charset=utf-8");
  response.headers.add("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'");
  return response;
}

}  // namespace roost::api
