#include "http/sse.hpp"

#include "base/error.hpp"

namespace roost::http {

std::string format_event(std::int64_t id, std::string_view data) {
  return fmt::format("id: {}\ndata: {}\n\n", id, data);
}

Task<std::optional<std::string>> LineReader::next_line() {
  constexpr std::size_t longest = 16 << 20;
  auto end = pending_.find('\n', start_);
  while (end == std::string::npos) {
    pending_.erase(0, std::exchange(start_, 0));
    if (pending_.size() > longest) fail(ErrorKind::too_large, "a line is longer than the limit of 16M");
    const auto size = co_await source_.read(buffer_);
    if (size == 0) co_return std::nullopt;
    pending_.append(buffer_, 0, size);
    end = pending_.find('\n', pending_.size() - size);
  }
  auto line = pending_.substr(start_, end - start_);
  start_ = end + 1;
  if (line.ends_with('\r')) line.pop_back();
  co_return line;
}

Task<std::optional<std::string>> LineReader::next_event() {
  std::string data;
  while (const auto line = co_await next_line()) {
    if (line->empty() && !data.empty()) co_return data;
    if (!line->starts_with("data:")) continue;
    if (!data.empty()) data += '\n';
    data.append(*line, line->starts_with("data: ") ? 6 : 5);
  }
  co_return std::nullopt;
}

}  // namespace roost::http
