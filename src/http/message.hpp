#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/stream.hpp"

namespace roost::http {

class Headers {
 public:
  /// Throws for a line break, with which a value could forge further headers.
  void add(std::string_view name, std::string_view value);

  /// The first with that name, in any case.
  std::optional<std::string> find(std::string_view name) const;
  std::size_t count(std::string_view name) const;

  /// The items of all with that name, as a list with commas, in lower case.
  std::vector<std::string> tokens(std::string_view name) const;

  void remove(std::string_view name);
  void set(std::string_view name, std::string_view value);

  const std::vector<std::pair<std::string, std::string>>& fields() const { return fields_; }
  std::string serialize() const;

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
};

/// All of a request or a response that comes before its body.
struct Head {
  std::string method;
  std::string target;
  int status = 0;
  std::string reason;
  Headers headers;
  std::optional<Bytes> content_length;
  bool is_chunked = false;
  bool keep_alive = false;
  bool is_http_1_1 = true;
};

/// Whether the request's Accept-Encoding names it.
bool accepts_coding(const Head& request, std::string_view coding);

struct Response {
  int status = 200;
  Headers headers;
  std::string body;

  /// If set, it writes the body instead, and is cancelled when the client leaves. If it throws, the client sees a
  /// response that was cut short.
  std::function<Task<>(ByteSink&)> stream;

  /// For status 101: it has the connection once the head is sent, and `received` is what the client has sent already.
  std::function<Task<>(ByteStream& connection, std::string received)> take_over;
};

Response json_response(const Json& body, int status = 200);

/// With a line break at its end.
Response text_response(std::string text, int status = 200);
Response stream_response(std::string_view content_type, std::function<Task<>(ByteSink&)> stream);

/// RFC 9457, with the error's kind as an extension.
struct Problem {
  std::string type = "about:blank";
  std::string title;
  int status = 0;
  std::string detail;
  ErrorKind kind = ErrorKind::internal;
};
BOOST_DESCRIBE_STRUCT(Problem, (), (type, title, status, detail, kind))

Response problem_response(const Error& error);
Response problem_response(const Error& error, int status);

/// Writes what it is given as the chunks of a body.
class ChunkedSink final : public ByteSink {
 public:
  explicit ChunkedSink(ByteSink& sink) : sink_(sink) {}

  Task<> write(std::string_view bytes) override;
  Task<> finish() { return sink_.write("0\r\n\r\n"); }

 private:
  ByteSink& sink_;
};

}  // namespace roost::http
