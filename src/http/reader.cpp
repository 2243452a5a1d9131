// The one file that includes Beast. It uses the parser alone, which takes bytes from anywhere and compiles quickly.

#include "http/reader.hpp"

#include <variant>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/status.hpp>

namespace roost::http {
namespace {

namespace beast = boost::beast;

constexpr std::size_t head_limit = 32 << 10;

struct Parsed {
  Head head;
  std::string body;
  std::size_t taken = 0;
};

template <bool IsRequest>
class Collector final : public beast::http::basic_parser<IsRequest> {
 public:
  explicit Collector(Parsed& parsed) : parsed_(parsed) {
    this->header_limit(head_limit);
    this->body_limit(std::numeric_limits<std::int64_t>::max());
  }

 private:
  using Text = beast::string_view;
  using Status = beast::error_code;

  void on_request_impl(beast::http::verb, Text method, Text target, int version, Status&) override {
    parsed_.head.method = method;
    parsed_.head.target = target;
    parsed_.head.is_http_1_1 = version >= 11;
  }

  void on_response_impl(int status, Text reason, int, Status&) override {
    parsed_.head.status = status;
    parsed_.head.reason = reason;
  }

  void on_field_impl(beast::http::field, Text name, Text value, Status&) override {
    // Trailers are dropped.
    if (!in_body_) parsed_.head.headers.add(name, value);
  }

  void on_header_impl(Status&) override { in_body_ = true; }
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Status&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Status&) override {}
  void on_finish_impl(Status&) override {}

  std::size_t on_body_impl(Text bytes, Status&) override {
    parsed_.body.append(bytes);
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Status& status) override {
    return on_body_impl(bytes, status);
  }

  Parsed& parsed_;
  bool in_body_ = false;
};

/// Another program on the way might find the end of such a body elsewhere, and take the rest for a request.
void require_plain_framing(const Head& head, Direction direction) {
  const bool is_encoded = head.headers.count("Transfer-Encoding") > 0;
  if (is_encoded && head.headers.tokens("Transfer-Encoding") != std::vector<std::string>{"chunked"}) {
    fail(ErrorKind::invalid, "the only Transfer-Encoding that is understood is chunked");
  }
  const auto lengths = head.headers.tokens("Content-Length").size() + (is_encoded ? 1 : 0);
  if (direction == Direction::requests && (lengths > 1 || (is_encoded && !head.is_http_1_1))) {
    fail(ErrorKind::invalid, "the HTTP message is malformed: it has more than one length");
  }
}

}  // namespace

struct Reader::Parser : Parsed {
  std::variant<Collector<true>, Collector<false>> collector{std::in_place_index<0>, *this};

  template <class Use>
  auto with(Use use) {
    return std::visit(use, collector);
  }

  bool is_done() {
    return with([](auto& parser) { return parser.is_done(); });
  }

  bool has_head() {
    return with([](auto& parser) { return parser.is_header_done(); });
  }
};

Reader::Reader(ByteSource& source, Direction direction) : source_(source), direction_(direction) {}

Reader::~Reader() = default;

Task<bool> Reader::fill() {
  const auto bytes = co_await buffer_.read(source_);
  input_.append(bytes);
  co_return !bytes.empty();
}

/// Lets the parser make some progress. False if the stream ended before a message began.
Task<bool> Reader::advance() {
  while (true) {
    beast::error_code status = beast::http::error::need_more;
    std::size_t used = 0;
    if (!input_.empty()) {
      used = parser_->with([&](auto& parser) { return parser.put(boost::asio::buffer(input_), status); });
      input_.erase(0, used);
    }
    const bool stuck = status == beast::http::error::need_more && used == 0;
    if (status == beast::http::error::header_limit || (stuck && input_.size() > head_limit)) {
      fail(ErrorKind::too_large, "the HTTP headers are larger than the limit of 32K");
    }
    if (status && status != beast::http::error::need_more) {
      fail(ErrorKind::invalid, "the HTTP message is malformed: {}", status.message());
    }
    if (!stuck) co_return true;
    if (co_await fill()) continue;

    if (!parser_->with([](auto& parser) { return parser.got_some(); })) co_return false;
    parser_->with([&](auto& parser) { parser.put_eof(status); });
    if (status) fail(ErrorKind::disconnected, "the connection closed in the middle of a message");
    co_return true;
  }
}

Task<std::optional<Head>> Reader::read_head() {
  return read_next(false);
}

Task<Head> Reader::read_response(std::string_view method) {
  while (true) {
    auto head = co_await read_next(method == "HEAD");
    if (!head) fail(ErrorKind::disconnected, "the server closed the connection without an answer");
    if (head->status >= 200 || head->status == 101) co_return std::move(*head);
  }
}

Task<std::optional<Head>> Reader::read_next(bool has_no_body) {
  remaining_.reset();
  parser_ = std::make_unique<Parser>();
  if (direction_ == Direction::responses) parser_->collector.emplace<1>(*parser_);
  parser_->with([&](auto& parser) { parser.skip(has_no_body); });
  while (!parser_->has_head()) {
    if (!co_await advance()) co_return std::nullopt;
  }

  auto head = std::move(parser_->head);
  parser_->with([&](auto& parser) {
    head.keep_alive = parser.keep_alive();
    if (const auto length = parser.content_length()) head.content_length = Bytes{static_cast<std::int64_t>(*length)};
    head.is_chunked = parser.chunked();
    parser.eager(true);
  });
  require_plain_framing(head, direction_);
  if (head.content_length && !parser_->is_done()) remaining_ = head.content_length->count;
  co_return head;
}

Task<std::size_t> Reader::read_counted(std::span<char> into) {
  into = into.first(std::min<std::size_t>(into.size(), *remaining_));
  if (into.empty()) co_return 0;
  auto size = input_.copy(into.data(), into.size());
  input_.erase(0, size);
  if (size == 0) size = co_await source_.read(into);
  if (size == 0) fail(ErrorKind::disconnected, "the connection closed in the middle of a message");
  *remaining_ -= static_cast<std::int64_t>(size);
  co_return size;
}

Task<std::size_t> Reader::read(std::span<char> into) {
  if (remaining_) co_return co_await read_counted(into);
  while (parser_->body.empty() && !parser_->is_done()) co_await advance();
  const auto size = parser_->body.copy(into.data(), into.size(), parser_->taken);
  parser_->taken += size;
  if (parser_->taken == parser_->body.size()) parser_->body.erase(0, std::exchange(parser_->taken, 0));
  co_return size;
}

bool Reader::is_body_done() const {
  return remaining_ ? *remaining_ == 0 : parser_->is_done() && parser_->body.empty();
}

Task<> Reader::until_closed() {
  while (input_.size() <= head_limit) {
    if (!co_await fill()) co_return;
  }
  co_await forever();
}

std::string reason_phrase(int status) {
  return beast::http::obsolete_reason(beast::http::int_to_status(status));
}

}  // namespace roost::http
