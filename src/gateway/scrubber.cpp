#include "gateway/scrubber.hpp"

#include <set>

#include <cstring>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "http/url.hpp"

namespace roost::gateway {
namespace {

constexpr auto nowhere = std::string_view::npos;

/// Many times faster than string_view::find, on long patterns in bulk.
std::size_t search(std::string_view text, std::string_view pattern, std::size_t from) {
  const auto* found =
      static_cast<const char*>(::memmem(text.data() + from, text.size() - from, pattern.data(), pattern.size()));
  return found != nullptr ? found - text.data() : nowhere;
}

/// No secret holds one.
bool is_control(char letter) {
  return static_cast<unsigned char>(letter) < ' ';
}

/// What nearly every key and token is made of, in all its forms.
bool is_plain(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         std::string_view("%+-./:=\\_~").find(letter) != nowhere;
}

/// The letters of base64 that depend on `bytes` alone, when `offset` other bytes come before them.
std::string base64_core(const std::string& bytes, std::size_t offset) {
  const auto first = (offset * 8 + 5) / 6;
  const auto end = (offset + bytes.size()) * 8 / 6;
  return to_base64(std::string(offset, '\0') + bytes).substr(first, end - first);
}

std::string escaped_for_json(const std::string& text, bool with_slashes) {
  const auto quoted = encode(text);
  std::string escaped;
  for (const char letter : quoted.substr(1, quoted.size() - 2)) {
    if (letter == '/' && with_slashes) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

std::vector<Replacement> echoes_of(const std::string& secret, const std::string& stand_in) {
  std::vector<Replacement> echoes;
  for (const auto& form :
       std::set{secret, escaped_for_json(secret, false), escaped_for_json(secret, true), http::escape(secret)}) {
    echoes.push_back({form, stand_in});
  }
  // A shorter one would turn up in base64 by chance.
  if (secret.size() < 6) return echoes;
  for (const std::size_t offset : {0, 1, 2})
    echoes.push_back({base64_core(secret, offset), base64_core(stand_in, offset)});
  return echoes;
}

Scrubber::Scrubber(std::vector<Replacement> replacements) : replacements_(std::move(replacements)) {
  for (const auto& one : replacements_) {
    has_plain_secrets_ = has_plain_secrets_ && std::ranges::all_of(one.secret, is_plain);
    // Rounded up, so that it does not tell a secret's length either.
    longest_word_ = std::max(longest_word_, (one.secret.size() / 256 + 1) * 256);
  }
}

std::string Scrubber::whole(std::string_view text) const {
  std::string out;
  replace(text, true, out);
  return out.empty() ? std::string(text) : out;
}

std::string_view Scrubber::scrub(std::string_view bytes, bool is_last) {
  if (!held_.empty()) bytes = joined_.assign(held_).append(bytes);
  out_.clear();
  const auto used = replace(bytes, is_last, out_);
  held_ = bytes.substr(used);
  return out_.empty() ? bytes.substr(0, used) : out_;
}

/// Returns how much of `text` is settled. It leaves `out` empty if that part needs no change, as nearly all do.
std::size_t Scrubber::replace(std::string_view text, bool is_last, std::string& out) const {
  if (text.empty()) return 0;
  std::vector<std::size_t> next;
  next.reserve(replacements_.size());
  for (const auto& one : replacements_) next.push_back(search(text, one.secret, 0));

  std::size_t done = 0;
  auto end = is_last ? text.size() : start_of_last_word(text);
  while (true) {
    // The earliest, and of those the longest.
    const Replacement* best = nullptr;
    auto place = end;
    for (std::size_t at = 0; at < next.size(); ++at) {
      const auto& one = replacements_[at];
      if (next[at] < done) next[at] = search(text, one.secret, done);
      if (next[at] < place || (next[at] == place && best != nullptr && one.secret.size() > best->secret.size())) {
        best = &one;
        place = next[at];
      }
    }
    if (best == nullptr) break;
    out.append(text.substr(done, place - done)).append(best->stand_in);
    done = place + best->secret.size();
    end = std::max(end, done);
  }
  if (!out.empty()) out.append(text.substr(done, end - done));
  return end;
}

std::size_t Scrubber::start_of_last_word(std::string_view text) const {
  const auto earliest = text.size() - std::min(text.size(), longest_word_);
  auto start = text.size();
  while (start > earliest && (has_plain_secrets_ ? is_plain(text[start - 1]) : !is_control(text[start - 1]))) --start;
  return start;
}

}  // namespace roost::gateway
