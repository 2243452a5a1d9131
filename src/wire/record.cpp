#include "wire/record.hpp"

#include <array>

#include "wire/frame.hpp"

namespace roost::wire {
namespace {

Task<Record> require_record(ByteSource& source, std::size_t limit = largest_record) {
  auto record = co_await read_record(source, limit);
  if (!record) fail(ErrorKind::disconnected, "the stream ended before its message");
  co_return std::move(*record);
}

}  // namespace

std::string encode_record(RecordKind kind, std::string_view payload) {
  if (payload.size() > largest_record) fail(ErrorKind::too_large, "the message is larger than the limit of 2M");
  std::string bytes(1, static_cast<char>(kind));
  append_big_endian(bytes, payload.size(), 4);
  bytes.append(payload);
  return bytes;
}

std::string encode_failure(const Error& error) {
  return encode_record(RecordKind::failure, encode(Failure{error.kind(), printable(error.what())}));
}

Task<std::optional<Record>> read_record(ByteSource& source, std::size_t limit) {
  std::array<char, 5> header{};
  if (!co_await read_exactly(source, header)) co_return std::nullopt;
  const auto size = big_endian({&header[1], 4});
  if (size > limit) fail(ErrorKind::protocol, "an oversized message arrived ({} bytes)", size);

  Record record{static_cast<RecordKind>(header[0]), std::string(size, '\0')};
  if (!co_await read_exactly(source, record.payload)) fail(ErrorKind::disconnected, "the stream ended in a message");
  co_return record;
}

Task<Request> read_request(ByteSource& source, std::size_t limit) {
  const auto record = co_await require_record(source, limit);
  if (record.kind != RecordKind::request) fail(ErrorKind::protocol, "a stream did not open with a request");
  auto request = decode_payload<Request>(record.payload);
  if (request.version != protocol_version) {
    fail(ErrorKind::unavailable, "this machine speaks protocol {}, not {}; stop it, and it starts with the new one",
         protocol_version, request.version);
  }
  co_return request;
}

Task<std::string> read_reply_payload(ByteSource& source) {
  auto record = co_await require_record(source);
  if (record.kind == RecordKind::reply) co_return std::move(record.payload);
  if (record.kind != RecordKind::failure) fail(ErrorKind::protocol, "something other than a reply arrived");
  throw decode_failure(record.payload);
}

Error decode_failure(std::string_view payload) {
  const auto failure = decode_payload<Failure>(payload);
  // The host retries after `disconnected`, and a client drops its token after `unauthorized`: a guest may cause
  // neither.
  const bool reserved = failure.kind == ErrorKind::disconnected || failure.kind == ErrorKind::unauthorized;
  return {reserved ? ErrorKind::internal : failure.kind, printable(failure.message)};
}

}  // namespace roost::wire
