#include "cli/invocation.hpp"

#include "http/url.hpp"
#include "server/settings.hpp"

namespace roost::cli {

std::optional<std::string> Invocation::find(const std::string& name) const {
  return has(name) ? std::optional(get(name)) : std::nullopt;
}

std::optional<std::int64_t> Invocation::count(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  if (const auto number = parse_count(get(name))) return number;
  fail(ErrorKind::invalid, "{} takes a whole number, not '{}'", name, printable(get(name), 40));
}

JsonObject Invocation::texts(const std::vector<std::string>& fields) const {
  JsonObject given;
  for (const auto& field : fields) {
    if (const auto value = find(server::flag_for(field))) given[field] = require_utf8(*value);
  }
  return given;
}

std::string Invocation::path_of(std::string_view collection, const std::string& argument) const {
  return fmt::format("/{}/{}", collection, http::escape(get(argument)));
}

std::string require_utf8(std::string text) {
  if (is_utf8(text)) return text;
  fail(ErrorKind::invalid, "'{}' is not valid UTF-8; send such bytes in a file or on standard input",
       printable(text, 60));
}

}  // namespace roost::cli
