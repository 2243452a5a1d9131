#pragma once

#include <string>
#include <vector>

namespace roost::gateway {

struct Replacement {
  std::string secret;
  std::string stand_in;
};

/// The forms in which a reply may echo `secret`: as it is, escaped for JSON or a URL, and anywhere inside base64.
std::vector<Replacement> echoes_of(const std::string& secret, const std::string& stand_in);

/// Takes secrets out of a stream, wherever its pieces happen to end.
///
/// It holds back the last word of each piece, whatever that is. To hold back only what begins a secret would tell a
/// guest that a guess is right so far, and so give the secret away byte by byte. A line break ends a word, so the
/// events of a stream still arrive one by one.
class Scrubber {
 public:
  explicit Scrubber(std::vector<Replacement> replacements);

  bool has_work() const { return !replacements_.empty(); }

  /// What may be passed on now. It is valid until the next call, and for as long as `bytes` is.
  std::string_view feed(std::string_view bytes) { return scrub(bytes, false); }

  /// At the end of the stream, or of one message.
  std::string_view finish() { return scrub({}, true); }

  /// For text that is all there. It leaves the stream alone.
  std::string whole(std::string_view text) const;

 private:
  std::string_view scrub(std::string_view bytes, bool is_last);
  std::size_t replace(std::string_view text, bool is_last, std::string& out) const;
  std::size_t start_of_last_word(std::string_view text) const;

  std::vector<Replacement> replacements_;
  bool has_plain_secrets_ = true;  ///< Then spaces, quotes and brackets end a word too.
  std::size_t longest_word_ = 0;
  std::string held_;
  std::string joined_;
  std::string out_;
};

}  // namespace roost::gateway
