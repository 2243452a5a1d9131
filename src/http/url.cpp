#include "http/url.hpp"

#include <charconv>

#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url.hpp>
#include <boost/url/url_view.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::http {

namespace urls = boost::urls;

Address parse_address(std::string_view text) {
  const auto parsed = urls::parse_authority(text);
  const auto port = parsed ? parse_count(parsed->port()) : std::nullopt;
  if (!port || *port > 65535 || parsed->has_userinfo() || parsed->host().empty()) {
    fail(ErrorKind::invalid, "'{}' is not an address; write one like 127.0.0.1:7420", printable(text, 80));
  }
  return {parsed->host_address(), static_cast<std::uint16_t>(*port)};
}

std::string to_string(const Address& address) {
  const bool is_v6 = address.host.find(':') != std::string::npos;
  return fmt::format("{}{}{}:{}", is_v6 ? "[" : "", address.host, is_v6 ? "]" : "", address.port);
}

std::optional<Url> parse_url(std::string_view text) {
  const auto parsed = urls::parse_uri(text);
  if (!parsed || parsed->host().empty()) return std::nullopt;
  const auto scheme = to_lower(parsed->scheme());
  if ((scheme != "http" && scheme != "https") || (parsed->has_port() && parsed->port_number() == 0))
    return std::nullopt;

  Url url{{.tls = scheme == "https",
           .address = {to_lower(parsed->host_address()), parsed->port_number()},
           .authority = to_lower(parsed->encoded_host_and_port()),
           .prefix = std::string(parsed->encoded_path())}};
  if (!parsed->has_port()) url.address.port = url.tls ? 443 : 80;
  if (parsed->has_query()) url.query = "?" + std::string(parsed->encoded_query());
  url.user = parsed->user();
  if (parsed->has_password()) url.password = parsed->password();
  return url;
}

std::string resolve_url(std::string_view base, std::string_view reference) {
  const auto from = urls::parse_uri(base);
  const auto to = urls::parse_uri_reference(reference);
  urls::url result;
  if (!from || !to || !urls::resolve(*from, *to, result))
    fail(ErrorKind::invalid, "'{}' is not a URL", printable(reference, 200));
  return {result.buffer().data(), result.buffer().size()};
}

BaseUrl parse_base_url(std::string_view text) {
  auto url = parse_url(text);
  if (!url || !url->user.empty() || url->password) {
    // It is not quoted, since it may hold a password.
    fail(ErrorKind::invalid, "the server's URL must look like http://127.0.0.1:7420 or https://example.org");
  }
  if (url->prefix.ends_with('/')) url->prefix.pop_back();
  return static_cast<const BaseUrl&>(*url);
}

Target parse_target(std::string_view text) {
  const auto parsed = urls::parse_origin_form(text);
  if (!parsed) fail(ErrorKind::invalid, "the request's path or query is malformed: {}", parsed.error().message());
  Target target;
  for (auto segment : parsed->segments()) target.segments.push_back(std::move(segment));

  // As HTML forms and most clients write a space.
  urls::encoding_opts form;
  form.space_as_plus = true;
  for (const auto& parameter : parsed->encoded_params()) {
    if (!parameter.key.empty()) target.query[parameter.key.decode(form)] = parameter.value.decode(form);
  }
  return target;
}

std::string escape(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars);
}

std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    unsigned char byte = text[at];
    if (byte == '%' && at + 2 < text.size()) {
      const auto* digits = text.data() + at + 1;
      unsigned char value = 0;
      if (std::from_chars(digits, digits + 2, value, 16).ptr == digits + 2) {
        byte = value;
        at += 2;
      }
    }
    plain += static_cast<char>(byte);
  }
  return plain;
}

std::string encode_form(const Query& query) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : query) pairs.push_back(escape(name) + "=" + escape(value));
  return join(pairs, "&");
}

std::string with_query(std::string path, const Query& query) {
  if (!query.empty()) path += (path.find('?') == std::string::npos ? "?" : "&") + encode_form(query);
  return path;
}

}  // namespace roost::http
