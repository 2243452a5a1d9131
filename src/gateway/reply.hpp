#pragma once

#include "gateway/scrubber.hpp"
#include "http/inflate.hpp"
#include "http/message.hpp"
#include "usage/meter.hpp"

namespace roost::gateway {

/// A server's reply on its way to a machine: with the secrets taken out, and framed anew.
class Reply {
 public:
  /// Throws `unavailable` if the body is in a coding that would hide a secret from the scrubber.
  /// A meter, if there is one, is fed the body.
  Reply(http::Head head, bool has_body, ByteSource& body, Scrubber scrubber, usage::Meter* meter);

  /// For a small body that the gateway itself must read. It is still sent.
  Task<std::string_view> read_whole();

  /// Settles the head, for a client that can or cannot take chunks, and does or does not want to stay.
  Task<> prepare(bool takes_chunks, bool keep_alive);

  /// Returns whether the client's connection can take another request.
  Task<bool> send(ByteSink& client);

 private:
  ByteSource& source() { return inflater_ ? *inflater_ : body_; }

  http::Head head_;
  bool has_body_;
  ByteSource& body_;
  Scrubber scrubber_;
  usage::Meter* meter_;
  std::optional<http::Inflater> inflater_;
  std::optional<std::string> whole_;
};

/// Those that are about one connection, and not about the message.
void remove_hop_by_hop(http::Headers& headers);

/// The status line and the headers, with no secret in them.
std::string head_text(const http::Head& reply, const Scrubber& scrubber);

/// The gateway's own answer. Many programs show only the status line, so `text` is there as well as in the body.
std::string refusal_text(const Error& error, std::string_view text, bool has_body);

}  // namespace roost::gateway
