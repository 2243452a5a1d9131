#include "http/message.hpp"

#include <algorithm>

#include "http/reader.hpp"

namespace roost::http {
namespace {

bool is_same_name(std::string_view one, std::string_view other) {
  return std::ranges::equal(one, other,
                            [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
}

}  // namespace

void Headers::add(std::string_view name, std::string_view value) {
  constexpr std::string_view forbidden("\r\n\0", 3);
  if (name.find_first_of(forbidden) != std::string_view::npos ||
      value.find_first_of(forbidden) != std::string_view::npos) {
    fail(ErrorKind::invalid, "the header {} may not hold a line break", printable(name, 40));
  }
  fields_.emplace_back(name, value);
}

std::optional<std::string> Headers::find(std::string_view name) const {
  for (const auto& [known, value] : fields_) {
    if (is_same_name(known, name)) return value;
  }
  return std::nullopt;
}

std::size_t Headers::count(std::string_view name) const {
  return std::ranges::count_if(fields_, [&](const auto& field) { return is_same_name(field.first, name); });
}

std::vector<std::string> Headers::tokens(std::string_view name) const {
  std::vector<std::string> found;
  for (const auto& [known, value] : fields_) {
    if (!is_same_name(known, name)) continue;
    for (const auto& item : split(value, ',')) found.push_back(to_lower(trim(item)));
  }
  return found;
}

void Headers::remove(std::string_view name) {
  std::erase_if(fields_, [&](const auto& field) { return is_same_name(field.first, name); });
}

void Headers::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

std::string Headers::serialize() const {
  std::string text;
  for (const auto& [name, value] : fields_) text.append(name).append(": ").append(value).append("\r\n");
  return text;
}

bool accepts_coding(const Head& request, std::string_view coding) {
  return std::ranges::any_of(request.headers.tokens("Accept-Encoding"), [&](const std::string& item) {
    const auto weight = item.find("q=");
    return trim(item.substr(0, item.find(';'))) == coding &&
           (weight == std::string::npos || item.find_first_of("123456789", weight) != std::string::npos);
  });
}

Response json_response(const Json& body, int status) {
  Response response{.status = status, .body = json_text(body) + "\n"};
  response.headers.add("Content-Type", "application/json");
  return response;
}

Response text_response(std::string text, int status) {
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  Response response{.status = status, .body = std::move(text)};
  response.headers.add("Content-Type", "text/plain; charset=utf-8");
  return response;
}

Response stream_response(std::string_view content_type, std::function<Task<>(ByteSink&)> stream) {
  Response response{.stream = std::move(stream)};
  response.headers.add("Content-Type", content_type);
  response.headers.add("X-Accel-Buffering", "no");
  return response;
}

Response problem_response(const Error& error) {
  return problem_response(error, error.http_status());
}

Response problem_response(const Error& error, int status) {
  const Problem problem{.title = reason_phrase(status), .status = status, .detail = error.what(), .kind = error.kind()};
  Response response{.status = status, .body = encode(problem) + "\n"};
  response.headers.add("Content-Type", "application/problem+json");
  if (status == 401) response.headers.add("WWW-Authenticate", "Bearer");
  return response;
}

Task<> ChunkedSink::write(std::string_view bytes) {
  if (bytes.empty()) co_return;
  if (bytes.size() < (16 << 10)) co_return co_await sink_.write(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
  // Bulk is not copied only to be framed.
  co_await sink_.write(fmt::format("{:x}\r\n", bytes.size()));
  co_await sink_.write(bytes);
  co_await sink_.write("\r\n");
}

}  // namespace roost::http
