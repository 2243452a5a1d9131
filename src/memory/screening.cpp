#include "memory/screening.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "memory/leaks.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t most_changes = 1'000'000;
constexpr Bytes most_unpacked = gibibytes(4);
constexpr Bytes largest_commit{64 << 10};

/// Windows and macOS take several names for .git, and the owner may clone to either.
bool is_gits_own(std::string_view name) {
  auto plain = to_lower(name);
  std::erase_if(plain, [](char letter) { return (letter & 0x80) != 0; });
  plain = plain.substr(0, plain.find_first_of(":\\"));
  plain.erase(plain.find_last_not_of(". ") + 1);
  return plain == ".git" || plain == "git~1" || plain == ".gitmodules";
}

/// Keys are ASCII, so this finds them in UTF-16 too.
std::string without_nuls(std::string_view bytes) {
  std::string text(bytes);
  std::erase(text, '\0');
  return text;
}

void require_known_root(const Oid& id, const Rules& rules) {
  if (std::ranges::count(rules.retired_roots, id.str()) > 0) {
    fail(ErrorKind::gone,
         "this history is of an earlier epoch, and may hold what was forgotten; clone again, and copy your changes "
         "over");
  }
  if (!rules.allows_new_roots)
    fail(ErrorKind::gone, "this history did not begin in this vault; `roost memory import` takes a bundle of it");
}

}  // namespace

std::optional<std::string> path_fault(std::string_view path) {
  const auto names = split(path, '/');
  const auto fault = [&](const char* what) { return fmt::format("the path '{}' {}", printable(path, 300), what); };
  if (names.empty() || join(names, "/") != path || std::ranges::count(names, ".") + std::ranges::count(names, "..") > 0)
    return fault("must look like knowledge/topic.md");
  if (std::ranges::any_of(path, [](unsigned char letter) { return letter < ' '; }))
    return fault("has a control character");
  if (path.size() > 1024 || names.size() > 16 ||
      std::ranges::any_of(names, [](auto& name) { return name.size() > 255; }))
    return fault("is too long or too deep");
  if (std::ranges::any_of(names, is_gits_own)) return fault("has a name that is git's own");
  return std::nullopt;
}

std::optional<std::string> secret_fault(std::string_view name, std::string_view bytes, std::string_view old_bytes,
                                        const Rules& rules) {
  if (rules.allows_secrets) return std::nullopt;
  const auto text = without_nuls(bytes);
  const auto leaks = find_leaks(text, rules.known_secrets);
  const auto old_text = leaks.empty() ? "" : without_nuls(old_bytes);
  for (const auto& leak : leaks) {
    if (old_text.find(text.substr(leak.offset, leak.size)) != std::string::npos) continue;
    return fmt::format("{}, line {}, holds what looks like a secret: {}", without_leaks(printable(name, 300), {}),
                       std::ranges::count(text.substr(0, leak.offset), '\n') + 1, leak.kind);
  }
  return std::nullopt;
}

std::optional<std::string> fault_of(const Repository& repository, const Change& change, const Rules& rules) {
  const auto name = printable(change.path, 300);
  if (!rules.folders.covers(change.path))
    return fmt::format("{} is outside the folders that you may use: {}", name, join(rules.folders.names, ", "));
  if (!change.after) return std::nullopt;
  if (auto fault = path_fault(change.path)) return fault;
  if (change.after->mode == Mode::link) return name + " is a symbolic link";
  if (change.after->mode != Mode::file && change.after->mode != Mode::program) return name + " is not a plain file";
  if (repository.size_of(change.after->id) > largest_file)
    return fmt::format("{} is over {}", name, to_string(largest_file));
  const bool was_file =
      change.before && change.before->mode != Mode::submodule && repository.size_of(change.before->id) <= largest_file;
  return secret_fault(change.path, repository.blob(change.after->id),
                      was_file ? repository.blob(change.before->id) : "", rules);
}

std::vector<Change> with_origins(std::vector<Change> changes) {
  std::set<std::string> targets;
  for (const auto& [from, to] : moves_in(changes)) targets.insert(to);
  for (auto& change : changes) {
    if (targets.contains(change.path)) change.before = change.after;
  }
  return changes;
}

void screen_commits(const Repository& repository, const Oid& pushed, const Oid& known, const Rules& rules) {
  std::size_t count = 0;
  Bytes unpacked;
  for (const auto& id : repository.history(pushed, known)) {
    if (repository.size_of(id) > largest_commit) fail(ErrorKind::too_large, "a commit's message is over 64K");
    const auto commit = repository.commit(id);
    if (commit.parents.empty()) require_known_root(id, rules);
    if (const auto fault = secret_fault("the message of " + id.str().substr(0, 7), commit.message, "", rules))
      throw Error(ErrorKind::forbidden, *fault);

    for (const auto& change : with_origins(repository.changes_of(commit))) {
      if (++count > most_changes || unpacked > most_unpacked) fail(ErrorKind::too_large, "it changes too much at once");
      // What a merge takes from its other side was screened there.
      if (commit.parents.size() > 1 &&
          repository.find(repository.commit(commit.parents[1]).tree, change.path) == change.after)
        continue;
      if (const auto fault = fault_of(repository, change, rules)) throw Error(ErrorKind::forbidden, *fault);
      if (change.after) unpacked += repository.size_of(change.after->id);
    }
  }
}

}  // namespace roost::memory
