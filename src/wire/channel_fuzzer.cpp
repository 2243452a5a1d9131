// Plays a hostile guest to the host's side of a channel: the frame parser, the multiplexer and the replies within.

#include "base/fuzzing.hpp"
#include "wire/frame.hpp"
#include "wire/hello.hpp"
#include "wire/messages.hpp"
#include "wire/mux.hpp"
#include "wire/record.hpp"
#include "wire/scripted_channel.hpp"

namespace roost::wire {
namespace {

/// Whatever parses must encode to the very bytes that it came from.
void check_frames(std::string_view input) {
  FrameParser parser;
  parser.feed(input);
  std::string again;
  try {
    while (const auto frame = parser.next()) append_frame(again, *frame);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::protocol) std::abort();
  }
  if (!input.starts_with(again)) std::abort();
}

Task<> tolerate(Task<> task) {
  try {
    co_await std::move(task);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): any other exception is a finding
  }
}

Task<> read_replies(ByteSource& stream) {
  co_await read_reply<FileDetails>(stream);
  while (const auto record = co_await read_record(stream)) decode_payload<Exit>(record->payload);
}

Task<> play(std::string_view input) {
  ScriptedChannel channel;
  for (std::size_t at = 0; at < input.size(); at += 500) channel.arrivals.emplace_back(input.substr(at, 500));
  ScriptedChannel unframed = channel;
  co_await tolerate(read_replies(unframed));

  std::vector<std::unique_ptr<ByteStream>> accepted;
  Mux mux(Side::host, [&](auto stream) { accepted.push_back(std::move(stream)); });
  const auto stream = mux.open();
  co_await both(tolerate(mux.run(channel, {})), tolerate(read_replies(*stream)));
}

Task<> play_guest(std::string input) {
  check_frames(input);
  co_await play(input);
}

/// The other way round: what init finds in a channel in which a tenant's files pass.
Task<> play_host(std::string input) {
  fuzzing::Trickle channel(input);
  Connections connections(channel);
  while (true) {
    co_await connections.accept();
    connections.pin_key();
    co_await drain(connections);
  }
}

}  // namespace
}  // namespace roost::wire

std::vector<roost::fuzzing::Parser> roost::fuzzing::parsers() {
  const auto hello = "\xF5roost\x01\xFE" + std::string(32, 'k');
  return {{{std::string("\0\0\0\2\0\0\0\1\0\0\0\7\1\0\0\0\2{}", 19)}, wire::play_guest},
          {{hello + "data" + hello}, wire::play_host}};
}
