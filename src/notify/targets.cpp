#include "notify/targets.hpp"

#include "base/digest.hpp"
#include "http/ip.hpp"

namespace roost::notify {
namespace {

std::string origin_of(const http::BaseUrl& url) {
  return (url.tls ? "https://" : "http://") + url.authority;
}

/// Apple's push service refuses a contact that is local.
std::string contact_of(const Sender& sender) {
  const auto url = http::parse_base_url(sender.app_url);
  const auto& host = url.address.host;
  const bool is_public = url.tls && host.find('.') != std::string::npos && !host.ends_with(".local") &&
                         !host.ends_with(".localhost") && !http::IpAddress::parse(host);
  return is_public ? "https://" + host : "mailto:roost@example.com";
}

Post compose_push(const http::Url& url, const PushKeys& keys, const Notice& notice, const Sender& sender) {
  const Recipient browser{from_base64url(keys.p256dh), from_base64url(keys.auth)};
  if (browser.auth_secret.size() != 16) fail(ErrorKind::invalid, "auth must be 16 bytes, in base64url");
  Post post{url.str() + url.query};
  post.request.body = encrypt_push(encode(notice), browser, KeyPair(random_bytes(32)), random_bytes(16));
  auto& headers = post.request.headers;
  headers.add("Authorization", vapid_authorization(sender.key, origin_of(url), contact_of(sender), now() + 12h));
  headers.add("Content-Encoding", "aes128gcm");
  headers.add("Content-Type", "application/octet-stream");
  headers.add("TTL", "86400");
  headers.add("Urgency", notice.approval ? "high" : "normal");
  return post;
}

std::string link_to(const Notice& notice, const Sender& sender) {
  auto link = sender.app_url;
  if (notice.session) link += "#/sessions/" + notice.session->str();
  if (notice.approval) link += (notice.session ? "?approval=" : "#/?approval=") + notice.approval->str();
  return link;
}

/// As JSON, so that an agent's text is in no header, and the topic, which is a password, is in no log of paths.
Post compose_ntfy(const http::Url& url, const std::string& token, const Notice& notice, const Sender& sender) {
  auto path = split(url.prefix, '/');
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  };
  if (path.empty() || path.back().size() > 64 || !std::ranges::all_of(path.back(), is_plain) || !url.query.empty()) {
    fail(ErrorKind::invalid, "the address must end with a topic of up to 64 letters, digits, - and _");
  }
  const JsonObject body{{"topic", path.back()},
                        {"title", notice.title},
                        {"message", notice.text},
                        {"click", link_to(notice, sender)},
                        {"priority", notice.approval ? 4 : 3}};
  path.back().clear();
  Post post{origin_of(url) + "/" + join(path, "/")};
  post.request.body = json_text(body);
  post.request.headers.add("Content-Type", "application/json");
  if (url.password) post.request.headers.add("Authorization", "Basic " + to_base64(url.user + ":" + *url.password));
  if (!token.empty()) post.request.headers.set("Authorization", "Bearer " + token);
  return post;
}

}  // namespace

Post compose(const TargetRequest& target, const Notice& notice, const Sender& sender) {
  const auto url = http::parse_url(target.url);
  if (!url || target.url.size() > 4096) fail(ErrorKind::invalid, "url must look like https://ntfy.example/topic");
  return target.way == Way::push ? compose_push(*url, target.keys, notice, sender)
                                 : compose_ntfy(*url, target.token, notice, sender);
}

}  // namespace roost::notify
