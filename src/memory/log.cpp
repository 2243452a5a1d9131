#include "memory/log.hpp"

namespace roost::memory {
namespace {

std::vector<std::string> trailers_of(const std::string& message, const std::string& key) {
  std::vector<std::string> values;
  for (const auto& line : split(message, '\n')) {
    if (line.starts_with(key + ": ")) values.push_back(line.substr(key.size() + 2));
  }
  return values;
}

}  // namespace

store::Page<LogEntry> read_log(const Snapshot& snapshot, const std::string& path,
                               const std::optional<std::string>& after, std::int64_t limit) {
  const auto& repository = snapshot.repository;
  auto history = repository.history(snapshot.commit);
  if (after) history.erase(std::ranges::find(history, find_commit(snapshot, *after)), history.end());

  store::Page<LogEntry> page;
  for (auto id = history.rbegin(); id != history.rend(); ++id) {
    const auto commit = repository.commit(*id);
    LogEntry entry{id->str(), commit.author.time, commit.author.name, std::string(trim(commit.message))};
    if (commit.parents.size() > 1) {
      entry.paths = trailers_of(commit.message, "Conflict");
    } else {
      for (auto& change : repository.changes_of(commit)) entry.paths.push_back(std::move(change.path));
    }
    if (!path.empty() && std::ranges::none_of(entry.paths, [&](const auto& one) { return is_within(one, path); }))
      continue;
    if (std::ssize(page.items) == limit) {
      page.next = page.items.back().commit;
      break;
    }
    entry.paths.resize(std::min<std::size_t>(entry.paths.size(), 100));
    if (const auto sessions = trailers_of(commit.message, "Session"); !sessions.empty())
      entry.session = sessions.back();
    if (!commit.parents.empty()) entry.parent = commit.parents.front().str();
    page.items.push_back(std::move(entry));
  }
  return page;
}

Oid find_commit(const Snapshot& snapshot, const std::string& name) {
  auto found = snapshot.repository.history(snapshot.commit);
  std::erase_if(found, [&](const Oid& id) { return name.size() < 4 || !id.str().starts_with(name); });
  if (found.size() == 1) return found[0];
  fail(ErrorKind::not_found, "'{}' is not one commit of the memory; `roost memory log` lists them",
       printable(name, 50));
}

}  // namespace roost::memory
