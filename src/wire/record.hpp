#pragma once

// What travels on a stream: records, each a kind, a 32-bit length and a payload. The first in each direction is JSON.

#include <optional>
#include <string>

#include "base/json.hpp"
#include "base/stream.hpp"

namespace roost::wire {

inline constexpr int protocol_version = 1;
inline constexpr std::size_t largest_record = 2 << 20;

enum class RecordKind : char {
  request = 'q',  ///< A Request
  reply = 'r',    ///< The reply that the request's type names
  failure = 'f',  ///< A Failure, instead of a reply
  out = 'o',      ///< Standard output
  err = 'e',      ///< Standard error
  gap = 'g',      ///< A Position: the output before it is lost
  exit = 'x',     ///< An Exit, after all output
  ack = 'a',      ///< A Position: the host has stored the output before it
};

struct Record {
  RecordKind kind;
  std::string payload;
};

struct Request {
  int version = protocol_version;
  std::string type;
  Json body;
};
BOOST_DESCRIBE_STRUCT(Request, (), (version, type, body))

struct Failure {
  ErrorKind kind = ErrorKind::internal;
  std::string message;
};
BOOST_DESCRIBE_STRUCT(Failure, (), (kind, message))

std::string encode_record(RecordKind kind, std::string_view payload);
std::string encode_failure(const Error& error);
Error decode_failure(std::string_view payload);

template <class Message>
std::string encode_request(const Message& message) {
  return encode_record(RecordKind::request,
                       encode(Request{.type = std::string(Message::type), .body = to_json(message)}));
}

template <class Reply>
std::string encode_reply(const Reply& reply) {
  return encode_record(RecordKind::reply, encode(reply));
}

/// Nothing at the end of the stream.
Task<std::optional<Record>> read_record(ByteSource& source, std::size_t limit = largest_record);

Task<Request> read_request(ByteSource& source, std::size_t limit = largest_record);

/// The reply's payload. Throws the failure that came instead.
Task<std::string> read_reply_payload(ByteSource& source);

/// Like decode(), but a mismatch is the peer's fault.
template <class Message>
Message decode_payload(std::string_view payload) {
  try {
    return decode<Message>(payload);
  } catch (const Error& error) {
    fail(ErrorKind::protocol, "a garbled message arrived on the machine's channel: {}", error.what());
  }
}

template <class Reply>
Task<Reply> read_reply(ByteSource& source) {
  co_return decode_payload<Reply>(co_await read_reply_payload(source));
}

}  // namespace roost::wire
