#include "gateway/reply.hpp"

namespace roost::gateway {
namespace {

/// A body this small is read whole, so that it can keep a length even though scrubbing may change it.
constexpr Bytes small_body{64 << 10};

}  // namespace

Reply::Reply(http::Head head, bool has_body, ByteSource& body, Scrubber scrubber, usage::Meter* meter)
    : head_(std::move(head)), has_body_(has_body), body_(body), scrubber_(std::move(scrubber)), meter_(meter) {
  auto codings = head_.headers.tokens("Content-Encoding");
  std::erase(codings, "identity");
  remove_hop_by_hop(head_.headers);
  // It would send the client to HTTP/3, over UDP.
  head_.headers.remove("Alt-Svc");
  if (!has_body_ || (!scrubber_.has_work() && meter_ == nullptr) || codings.empty()) return;

  if (codings.size() > 1 || (codings[0] != "gzip" && codings[0] != "x-gzip" && codings[0] != "deflate")) {
    fail(ErrorKind::unavailable,
         "its reply is compressed, though it was asked not to be, in a way that cannot be searched for secrets");
  }
  inflater_.emplace(body_);
  head_.headers.remove("Content-Encoding");
  head_.content_length.reset();
}

Task<std::string_view> Reply::read_whole() {
  whole_ = scrubber_.whole(co_await read_all(source(), small_body));
  if (meter_ != nullptr) meter_->feed(*whole_);
  co_return *whole_;
}

Task<> Reply::prepare(bool takes_chunks, bool keep_alive) {
  auto& headers = head_.headers;
  if (has_body_ && scrubber_.has_work() && !whole_) {
    if (head_.content_length && *head_.content_length <= small_body) co_await read_whole();
    head_.content_length.reset();
  }
  if (whole_) head_.content_length = Bytes{std::ssize(*whole_)};
  if (has_body_) headers.remove("Content-Length");
  if (head_.content_length) headers.set("Content-Length", std::to_string(head_.content_length->count));

  head_.is_chunked = has_body_ && !head_.content_length && takes_chunks;
  if (head_.is_chunked) headers.add("Transfer-Encoding", "chunked");
  head_.keep_alive = keep_alive && (!has_body_ || head_.content_length || head_.is_chunked);
  if (!head_.keep_alive || !takes_chunks) headers.add("Connection", head_.keep_alive ? "keep-alive" : "close");
}

Task<bool> Reply::send(ByteSink& client) {
  co_await client.write(head_text(head_, scrubber_) + whole_.value_or(""));
  if (!has_body_ || whole_) co_return head_.keep_alive;

  http::ChunkedSink chunks(client);
  auto& sink = head_.is_chunked ? static_cast<ByteSink&>(chunks) : client;
  ReadBuffer buffer;
  for (std::string_view bytes; !(bytes = co_await buffer.read(source())).empty();) {
    if (meter_ != nullptr) meter_->feed(bytes);
    co_await sink.write(scrubber_.feed(bytes));
  }
  co_await sink.write(scrubber_.finish());
  if (head_.is_chunked) co_await chunks.finish();
  co_return head_.keep_alive;
}

void remove_hop_by_hop(http::Headers& headers) {
  for (const auto& name : headers.tokens("Connection")) {
    if (name != "host") headers.remove(name);
  }
  for (const char* name : {"Connection", "Keep-Alive", "Proxy-Authorization", "Proxy-Connection", "TE", "Trailer",
                           "Transfer-Encoding", "Upgrade"}) {
    headers.remove(name);
  }
}

std::string head_text(const http::Head& reply, const Scrubber& scrubber) {
  return fmt::format("HTTP/1.1 {} {}\r\n", reply.status,
                     scrubber.whole(reply.reason + "\r\n" + reply.headers.serialize()));
}

std::string refusal_text(const Error& error, std::string_view text, bool has_body) {
  const int status = error.kind() == ErrorKind::too_large ? 431 : error.http_status() < 500 ? error.http_status() : 502;
  std::string reason(text);
  std::ranges::replace_if(reason, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
      status, reason, text.size() + 1, has_body ? std::string(text) + "\n" : "");
}

}  // namespace roost::gateway
