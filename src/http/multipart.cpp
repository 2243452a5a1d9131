#include "http/multipart.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::http {
namespace {

constexpr std::size_t largest_head = 16 << 10;

/// Of a header like `form-data; name="file"`.
std::optional<std::string> parameter_of(std::string_view header, std::string_view wanted) {
  for (auto at = header.find(';'); at != std::string_view::npos; at = header.find(';', at)) {
    const auto equals = header.find('=', at);
    if (equals == std::string_view::npos) break;
    const auto name = to_lower(trim(header.substr(at + 1, equals - at - 1)));
    at = equals + 1;
    const bool is_quoted = header.substr(at).starts_with('"');
    std::string value;
    for (at += is_quoted ? 1 : 0; at < header.size() && header[at] != (is_quoted ? '"' : ';'); ++at) {
      if (is_quoted && (header.substr(at, 2) == R"(\\)" || header.substr(at, 2) == R"(\")")) ++at;
      value += header[at];
    }
    if (name == wanted) return is_quoted ? value : std::string(trim(value));
  }
  return std::nullopt;
}

Multipart::Part parse_head(std::string_view head) {
  for (const auto& line : split(head, '\n')) {
    if (!to_lower(line).starts_with("content-disposition:")) continue;
    auto filename = parameter_of(line, "filename");
    // The HTML standard escapes these three, and no others.
    if (filename) filename = replace_all(replace_all(replace_all(*filename, "%22", "\""), "%0A", "\n"), "%0D", "\r");
    return {parameter_of(line, "name").value_or(""), filename};
  }
  fail(ErrorKind::invalid, "a part of the form has no Content-Disposition");
}

}  // namespace

Multipart::Multipart(ByteSource& body, std::string_view content_type) : body_(body) {
  const auto boundary = parameter_of(content_type, "boundary").value_or("");
  if (boundary.empty() || boundary.size() > 200) fail(ErrorKind::invalid, "the form's Content-Type names no boundary");
  delimiter_ = "\r\n--" + boundary;
}

Task<> Multipart::fill() {
  const auto bytes = co_await buffer_.read(body_);
  if (bytes.empty()) fail(ErrorKind::invalid, "the form ends before its last boundary");
  input_.erase(0, start_).append(bytes);
  start_ = contents_end_ = 0;
}

Task<std::size_t> Multipart::read(std::span<char> into) {
  while (start_ == contents_end_) {
    const auto rest = std::string_view(input_).substr(start_);
    const auto* found =
        static_cast<const char*>(::memmem(rest.data(), rest.size(), delimiter_.data(), delimiter_.size()));
    if (found == rest.data()) co_return 0;
    contents_end_ +=
        found != nullptr ? found - rest.data() : rest.size() - std::min(rest.size(), delimiter_.size() - 1);
    if (start_ == contents_end_) co_await fill();
  }
  const auto size = input_.copy(into.data(), std::min(into.size(), contents_end_ - start_), start_);
  start_ += size;
  co_return size;
}

Task<std::optional<Multipart::Part>> Multipart::next() {
  co_await drain(*this);
  while (true) {
    const auto rest = std::string_view(input_).substr(start_ + delimiter_.size());
    if (rest.starts_with("--")) {
      co_await drain(body_);
      co_return std::nullopt;
    }
    if (const auto end = rest.find("\r\n\r\n"); end != std::string_view::npos) {
      contents_end_ = start_ += delimiter_.size() + end + 4;
      co_return parse_head(rest.substr(0, end));
    }
    if (rest.size() > largest_head) fail(ErrorKind::invalid, "a part of the form has over 16 KiB of headers");
    co_await fill();
  }
}

}  // namespace roost::http
