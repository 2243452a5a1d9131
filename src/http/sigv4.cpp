#include "http/sigv4.hpp"

#include "base/digest.hpp"

namespace roost::http {
namespace {

/// Sorted after it is encoded, which is not the order of the plain names.
std::string canonical_query(std::string_view target) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const auto& [name, value] : parse_target(target).query) pairs.emplace_back(escape(name), escape(value));
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs) text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  return text;
}

}  // namespace

void sign_for_aws(ClientRequest& request, const BaseUrl& server, const AwsKey& key, const AwsScope& scope, Time time) {
  auto stamp = roost::to_string(time).substr(0, std::string_view("2000-01-01T00:00:00").size()) + "Z";
  std::erase_if(stamp, [](char letter) { return letter == '-' || letter == ':'; });
  request.headers.set("X-Amz-Date", stamp);
  if (!key.session_token.empty()) request.headers.set("X-Amz-Security-Token", key.session_token);
  const auto body_hash = request.headers.find("X-Amz-Content-Sha256").value_or(sha256(request.body));

  std::map<std::string, std::string> headers{{"host", server.authority}};
  for (const auto& [name, value] : request.headers.fields()) headers[to_lower(name)] = join(split(value, ' '), " ");
  std::string lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const auto target = server.prefix + request.target;
  const auto canonical = join(
      {request.method, target.substr(0, target.find('?')), canonical_query(target), lines, join(names, ";"), body_hash},
      "\n");

  const std::vector<std::string> steps{stamp.substr(0, 8), scope.region, scope.service, "aws4_request"};
  auto signing_key = "AWS4" + key.secret;
  for (const auto& step : steps) signing_key = hmac_sha256(signing_key, step);
  const auto signature =
      hmac_sha256(signing_key, join({"AWS4-HMAC-SHA256", stamp, join(steps, "/"), sha256(canonical)}, "\n"));
  request.headers.set("Authorization", fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                                   key.id, join(steps, "/"), join(names, ";"), to_hex(signature)));
}

ClientRequest assume_role_request(const std::string& role, const std::string& session, Duration duration,
                                  const std::string& policy) {
  const Query form{{"Action", "AssumeRole"},
                   {"Version", "2011-06-15"},
                   {"RoleArn", role},
                   {"RoleSessionName", session},
                   {"DurationSeconds", std::to_string(duration / 1s)},
                   {"Policy", policy}};
  ClientRequest request{.method = "POST", .body = encode_form(form)};
  request.headers.add("Content-Type", "application/x-www-form-urlencoded; charset=utf-8");
  return request;
}

AwsCredentials assumed_role(int status, std::string_view body, std::string_view name) {
  const auto field = [&](std::string_view element) {
    if (auto value = xml_element(body, element); status == 200 && !value.empty()) return value;
    fail(status / 100 == 4 ? ErrorKind::forbidden : ErrorKind::unavailable, "STS did not grant the role {}: {} {}",
         name, status, printable(xml_element(body, "Code"), 60));
  };
  return {field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken"), field("Expiration")};
}

std::string xml_element(std::string_view xml, std::string_view name) {
  const auto tag = fmt::format("<{}>", name);
  const auto start = xml.find(tag);
  if (start == std::string_view::npos) return {};
  xml.remove_prefix(start + tag.size());
  std::string text(trim(xml.substr(0, xml.find('<'))));
  for (const auto& [entity, letter] :
       {std::pair("&lt;", "<"), {"&gt;", ">"}, {"&quot;", "\""}, {"&apos;", "'"}, {"&amp;", "&"}}) {
    text = replace_all(std::move(text), entity, letter);
  }
  return text;
}

}  // namespace roost::http
