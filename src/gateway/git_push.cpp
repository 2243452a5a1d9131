#include "gateway/git_push.hpp"

#include <charconv>

namespace roost::gateway {
namespace {

constexpr std::size_t most_bytes = 64 << 10;

[[noreturn]] void unreadable() {
  fail(ErrorKind::invalid, "the gateway cannot tell what this push would change; push a few refs at a time, unsigned");
}

Task<std::string> take(ByteSource& body, std::size_t size, Push& push) {
  std::string bytes(size, '\0');
  if (push.bytes.size() + size > most_bytes || !co_await read_exactly(body, bytes)) unreadable();
  push.bytes += bytes;
  co_return bytes;
}

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

void add_line(Push& push, std::string line) {
  if (line.ends_with('\n')) line.pop_back();
  if (const auto end = line.find('\0'); end != std::string::npos) {
    push.has_side_band = line.find("side-band-64k", end) != std::string::npos;
    line.resize(end);
  }
  const auto words = split(line, ' ');
  if (words.size() == 2 && words[0] == "shallow" && is_object_id(words[1])) return;
  if (words.size() != 3 || join(words, " ") != printable(line, 500) || !is_object_id(words[0]) ||
      !is_object_id(words[1])) {
    unreadable();
  }
  push.updates.push_back({words[2], words[1]});
}

std::string packet(std::string_view payload) {
  return fmt::format("{:04x}{}", payload.size() + 4, payload);
}

}  // namespace

bool is_push(const RequestLine& request, const http::Headers& headers) {
  // Loosely, since servers differ in what they take for one.
  const auto signs = to_lower(http::unescape(request.path) + join(headers.tokens("Content-Type"), ""));
  return request.uploads && signs.find("git-receive-pack") != std::string::npos;
}

Task<Push> read_push(ByteSource& body) {
  Push push;
  while (true) {
    const auto digits = co_await take(body, 4, push);
    std::size_t size = 0;
    if (std::from_chars(digits.data(), digits.data() + 4, size, 16).ptr != digits.data() + 4) unreadable();
    if (size == 0) co_return push;
    if (size <= 4) unreadable();
    add_line(push, co_await take(body, size - 4, push));
  }
}

std::string Push::describe() const {
  std::vector<std::string> parts;
  for (const auto& [ref, target] : updates) {
    const bool deletes = target.find_first_not_of('0') == std::string::npos;
    parts.push_back(deletes ? "the deletion of " + ref : fmt::format("{} to {}", target, ref));
  }
  return join(parts, ", ");
}

std::string Push::rejection(std::string_view reason) const {
  std::vector<std::string> lines{packet("unpack ok\n")};
  for (const auto& update : updates)
    lines.push_back(packet(fmt::format("ng {} {}\n", update.ref, printable(reason, 600))));
  lines.emplace_back("0000");
  if (!has_side_band) return join(lines, "");
  for (auto& line : lines) line = packet(line.insert(0, 1, '\1'));
  return join(lines, "") + "0000";
}

}  // namespace roost::gateway
