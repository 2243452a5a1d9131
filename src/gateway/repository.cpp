#include "gateway/repository.hpp"

#include "http/ip.hpp"

namespace roost::gateway {
namespace {

/// The rest of the request's path, or nothing if it is not in that repository.
std::string_view below(const RequestLine& request, std::string_view root) {
  if (root.ends_with(".git")) root.remove_suffix(4);
  if (request.is_ambiguous() || !request.path.starts_with(root)) return {};
  const auto rest = std::string_view(request.path).substr(root.size());
  return rest.substr(rest.starts_with(".git") ? 4 : 0);
}

bool is_fetch(const RequestLine& request, std::string_view root) {
  const auto rest = below(request, root);
  return (request.method == "GET" && rest == "/info/refs") || (request.method == "POST" && rest == "/git-upload-pack");
}

}  // namespace

Repository Repository::parse(std::string_view text) {
  auto url = http::parse_url(trim(text));
  if (!url || !url->query.empty() || !http::normalize_host(url->address.host)) {
    fail(ErrorKind::invalid,
         "a repository's URL must look like https://example.com/team/project.git; SSH is not supported");
  }
  if (url->password) {
    fail(ErrorKind::invalid,
         "leave the password out of the repository's URL, and store it: `roost secret set GIT_TOKEN --host {}`",
         url->authority);
  }
  if (url->address.host == "localhost" || url->address.host.starts_with("127.") || url->address.host == "::1") {
    fail(ErrorKind::invalid,
         "in a machine, {} is the machine itself; give the server a name with `roost egress allow NAME --to {}`, and "
         "use that",
         url->address.host, to_string(url->address));
  }
  while (url->prefix.ends_with('/')) url->prefix.pop_back();
  // GitHub asks for this name with an app's token; with other tokens, it and GitLab take any.
  return {.url = url->str(), .user = url->user.empty() ? "x-access-token" : url->user};
}

Destination Repository::destination() const {
  const auto address = http::parse_url(url).value().address;
  return {http::normalize_host(address.host).value(), address.port};
}

bool Repository::owns(const RequestLine& request) const {
  return vouches_for(request) ||
         std::ranges::any_of(submodules, [&](const Submodule& one) { return is_fetch(request, one.path); });
}

bool Repository::vouches_for(const RequestLine& request) const {
  const auto root = http::unescape(http::parse_url(url).value().prefix);
  const auto rest = below(request, root);
  if (request.method == "POST" && (rest == "/git-receive-pack" || rest == "/info/lfs/objects/batch")) return true;
  return is_fetch(request, root) || std::ranges::any_of(submodules, [&](const auto& one) {
           return one.is_trusted && is_fetch(request, one.path);
         });
}

}  // namespace roost::gateway
