#include "project/github/submodules.hpp"

#include <deque>

#include "base/digest.hpp"
#include "base/peek.hpp"

namespace roost::project::github {
namespace {

constexpr int most_submodules = 100;

/// One section of .gitmodules.
struct Entry {
  std::string path;
  std::string url;
};

/// A repository at a commit, whose .gitmodules is yet to be read.
struct Source {
  Name name;
  std::optional<std::string> ref;
  bool is_trusted = true;
};

/// A value in git's configuration syntax, without its quotes and its comment.
std::string value_of(std::string_view text) {
  std::string value;
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size() && (is_quoted || (text[at] != '#' && text[at] != ';')); ++at) {
    if (text[at] == '"') {
      is_quoted = !is_quoted;
      continue;
    }
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    value += text[at];
  }
  return std::string(trim(value));
}

std::vector<Entry> parse_gitmodules(std::string_view text) {
  std::vector<Entry> entries;
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with('[')) entries.emplace_back();
    const auto equals = line.find('=');
    if (entries.empty() || equals == std::string_view::npos) continue;
    const auto key = to_lower(trim(line.substr(0, equals)));
    if (key == "path") entries.back().path = value_of(line.substr(equals + 1));
    if (key == "url") entries.back().url = value_of(line.substr(equals + 1));
  }
  std::erase_if(entries, [](const Entry& entry) { return entry.path.empty() || entry.url.empty(); });
  return entries;
}

/// Nothing unless the URL leads to a repository on `site`. A machine turns SSH addresses into HTTPS ones.
std::optional<Name> resolve(std::string_view url, const Name& parent, const http::Url& site) {
  if (url.starts_with("../") || url.starts_with("./")) {
    std::vector<std::string> path{parent.account, parent.repository};
    for (auto& part : split(url, '/')) {
      if (part == ".." && path.empty()) return std::nullopt;
      if (part == "..") path.pop_back();
      if (part != ".." && part != ".") path.push_back(std::move(part));
    }
    return Name::parse(join(path, "/"));
  }
  const auto scheme = url.find("://");
  if (scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  const auto end = url.find(scheme != std::string_view::npos ? '/' : ':');
  if (end == std::string_view::npos) return std::nullopt;
  auto host = url.substr(0, end);
  if (const auto at = host.rfind('@'); at != std::string_view::npos) host.remove_prefix(at + 1);
  if (to_lower(host.substr(0, host.find(':'))) != to_lower(site.address.host)) return std::nullopt;
  return Name::parse(url.substr(end + 1));
}

/// Null if there is nothing at that path.
Task<Json> contents_of(Client& client, const Access& access, const Source& source, const std::string& path) {
  auto target = source.name.api_path() + "/contents";
  for (const auto& part : split(path, '/')) {
    if (part == "." || part == "..") co_return nullptr;
    target += "/" + http::escape(part);
  }
  try {
    co_return co_await client.get(access, source.ref ? http::with_query(target, {{"ref", *source.ref}}) : target);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::not_found) throw;
  }
  co_return nullptr;
}

}  // namespace

std::optional<Name> Name::parse(std::string_view path) {
  auto parts = split(path, '/');
  if (parts.size() != 2) return std::nullopt;
  if (parts[1].ends_with(".git")) parts[1].resize(parts[1].size() - 4);
  const auto is_name = [](const std::string& part) {
    return part.find_first_not_of('.') != std::string::npos && part.size() <= 100 &&
           to_lower(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
  };
  return std::ranges::all_of(parts, is_name) ? std::optional(Name{parts[0], parts[1]}) : std::nullopt;
}

Task<> add_submodules(Client& client, Access access, gateway::Repository& repository) {
  const auto site = http::parse_url(repository.url).value();
  const auto root = Name::parse(site.prefix);
  if (!root) co_return;
  // An agent wrote what is on a session's branch.
  const bool is_agents = repository.base && repository.base->starts_with("roost/");
  std::deque<Source> sources{{*root, is_agents ? std::nullopt : repository.base}};
  for (int count = 0; !sources.empty(); sources.pop_front()) {
    const auto& source = sources.front();
    const auto file = co_await contents_of(client, access, source, ".gitmodules");
    for (const auto& entry : parse_gitmodules(from_base64(replace_all(Peek(file)["content"].text(), "\n", "")))) {
      const auto name = resolve(entry.url, source.name, site);
      if (!name) continue;
      if (++count > most_submodules) fail(ErrorKind::too_large, "it has more than {} submodules", most_submodules);
      const auto link = co_await contents_of(client, access, source, entry.path);
      if (!Peek(link)["submodule_git_url"]) continue;
      const bool is_trusted = source.is_trusted && to_lower(name->account) == to_lower(root->account);
      repository.submodules.push_back({fmt::format("/{}/{}", name->account, name->repository), is_trusted});
      sources.push_back({*name, Peek(link)["sha"].text(), is_trusted});
    }
  }
}

}  // namespace roost::project::github
