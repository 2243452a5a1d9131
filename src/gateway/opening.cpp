#include "gateway/opening.hpp"

#include "base/error.hpp"
#include "gateway/rule.hpp"
#include "http/tls.hpp"

namespace roost::gateway {

std::optional<Opening> recognize(std::string_view bytes) {
  constexpr std::string_view tls_handshake = "\x16\x03";
  if (tls_handshake.starts_with(bytes)) return std::nullopt;
  if (bytes.starts_with(tls_handshake)) {
    if (const auto hello = http::parse_client_hello(bytes)) return Opening{Protocol::tls, hello->server_name};
    if (bytes.size() > (32 << 10)) fail(ErrorKind::invalid, "the TLS hello is too long");
    return std::nullopt;
  }

  // Servers skip empty lines before a request.
  const auto text = bytes.substr(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
  const auto line = text.substr(0, text.find('\n'));
  if (line.size() < text.size())
    return Opening{line.find(" HTTP/1.") != std::string_view::npos ? Protocol::http : Protocol::other};
  const auto method = line.substr(0, line.find(' '));
  const bool may_be_http =
      line.empty() || (is_token(method) && method.size() <= 20 && std::isupper(method.front()) != 0 &&
                       (line.size() <= method.size() + 1 || line[method.size() + 1] == '/'));
  if (!may_be_http) return Opening{};
  return bytes.size() > (32 << 10) ? std::optional(Opening{Protocol::http}) : std::nullopt;
}

}  // namespace roost::gateway
