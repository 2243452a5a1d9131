#include "memory/merge.hpp"

#include <git2.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace roost::memory {
namespace {

/// Longer than any that a note would hold of its own.
constexpr unsigned short marker_size = 173;

std::string with_markers(const std::string& base, const std::string& ours, const std::string& theirs) {
  const auto input = [](const std::string& text) {
    return git_merge_file_input{GIT_MERGE_FILE_INPUT_VERSION, text.data(), text.size()};
  };
  const std::array inputs{input(base), input(ours), input(theirs)};
  const git_merge_file_options options{
      .version = GIT_MERGE_FILE_OPTIONS_VERSION, .flags = GIT_MERGE_FILE_STYLE_DIFF3, .marker_size = marker_size};
  git_merge_file_result result{};
  const std::unique_ptr<git_merge_file_result, decltype(&git_merge_file_result_free)> owner(&result,
                                                                                            git_merge_file_result_free);
  git_libgit2_init();
  const int status = git_merge_file(&result, &inputs[0], &inputs[1], &inputs[2], &options);
  git_libgit2_shutdown();
  if (status < 0) fail(ErrorKind::internal, "git cannot merge a note");
  return {result.ptr, result.len};
}

bool ends_in_front_matter(std::string_view text) {
  return text.starts_with("---") && text.find("\n---") == std::string_view::npos;
}

struct Hunk {
  std::string ours;
  std::string base;
  std::string theirs;
};

void add_hunk(MergedText& merged, const Hunk& hunk) {
  const bool are_rival_notes = merged.text.empty() && hunk.theirs.starts_with("---");
  if (hunk.base.empty() && (hunk.ours.starts_with(hunk.theirs) || hunk.theirs.starts_with(hunk.ours))) {
    merged.text += std::max(hunk.ours, hunk.theirs);
    return;
  }
  merged.text += hunk.ours;
  if (hunk.base.empty() && !are_rival_notes) {
    merged.text += hunk.theirs;
    return;
  }
  const auto comment = [&](std::string_view words) {
    merged.text += ends_in_front_matter(merged.text) ? fmt::format("# {}", words) : fmt::format("<!-- {} -->", words);
    merged.text += hunk.ours.ends_with("\r\n") ? "\r\n" : "\n";
  };
  merged.has_conflict = true;
  comment(conflict_mark);
  merged.text += hunk.theirs;
  comment("end of conflict");
}

bool is_text(std::string_view bytes) {
  return bytes.find('\0') == std::string_view::npos;
}

/// Both sides have changed the file, and each in its own way.
void reconcile(Repository& repository, const Change& theirs, const std::optional<Entry>& ours, Placements& placements,
               std::vector<std::string>& conflicts) {
  if (!ours || !theirs.after) {
    placements[theirs.path] = ours ? ours : theirs.after;
    conflicts.push_back(theirs.path);
    return;
  }
  const std::array texts{theirs.before ? repository.blob(theirs.before->id) : "", repository.blob(ours->id),
                         repository.blob(theirs.after->id)};
  if (!std::ranges::all_of(texts, is_text)) {
    conflicts.push_back(conflict_name(theirs.path, theirs.after->id));
    placements[conflicts.back()] = theirs.after;
    return;
  }
  const auto merged = merge_text(texts[0], texts[1], texts[2]);
  placements[theirs.path] = Entry{repository.write_blob(merged.text), ours->mode};
  if (merged.has_conflict) conflicts.push_back(theirs.path);
}

Placements by_path(const std::vector<Change>& changes) {
  Placements files;
  for (const auto& change : changes) files[change.path] = change.after;
  return files;
}

/// A note that one side only moved takes the other's edit along.
Placements follow_moves(const std::map<std::string, std::string>& moves, const Placements& edits) {
  Placements placements;
  for (const auto& [from, to] : moves) {
    const auto edit = edits.find(from);
    if (edit != edits.end() && edit->second && !edits.contains(to))
      placements.insert({{from, std::nullopt}, {to, edit->second}});
  }
  return placements;
}

/// Whether `theirs` begins, after `base`, with another version of `earlier`.
bool amends(const Repository& repository, const Oid& theirs, const Oid& base, const Oid& earlier) {
  const auto old = repository.commit(earlier);
  const auto first = repository.commit(repository.history(theirs, base).at(0));
  return old.parents == std::vector{base} && first.parents == old.parents && first.author.time == old.author.time;
}

}  // namespace

MergedText merge_text(std::string base, std::string ours, std::string theirs) {
  // Or two lines that were added after an unfinished one would be a conflict over that one.
  for (auto* text : {&base, &ours, &theirs}) {
    if (!text->empty() && !text->ends_with('\n')) *text += text->find("\r\n") != std::string::npos ? "\r\n" : "\n";
  }
  const auto marked = with_markers(base, ours, theirs);

  MergedText merged;
  Hunk hunk;
  auto* into = &merged.text;
  for (std::string_view rest = marked; !rest.empty();) {
    const auto line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    const auto is_marker = [&](char sign) { return line.find_first_not_of(sign) == marker_size; };
    if (into == &merged.text && is_marker('<')) {
      into = &hunk.ours;
    } else if (into == &hunk.ours && is_marker('|')) {
      into = &hunk.base;
    } else if (into == &hunk.base && is_marker('=')) {
      into = &hunk.theirs;
    } else if (into == &hunk.theirs && is_marker('>')) {
      add_hunk(merged, std::exchange(hunk, {}));
      into = &merged.text;
    } else {
      *into += line;
    }
  }
  merged.text += hunk.ours + hunk.base + hunk.theirs;
  return merged;
}

Merged merge_trees(Repository& repository, const std::optional<Oid>& base, const Oid& ours, const Oid& theirs,
                   Rivals rivals) {
  const auto our_changes = repository.diff(base, ours);
  const auto their_changes = repository.diff(base, theirs);
  const auto our_files = by_path(our_changes);
  const auto their_files = by_path(their_changes);

  Merged merged;
  auto moved = follow_moves(moves_in(our_changes), their_files);
  moved.merge(follow_moves(moves_in(their_changes), our_files));
  auto placements = moved;
  for (const auto& change : their_changes) {
    const auto rival = our_files.find(change.path);
    if (moved.contains(change.path)) continue;
    if (rival == our_files.end() || (rivals == Rivals::take_theirs && !change.before)) {
      placements[change.path] = change.after;
    } else if (rival->second != change.after) {
      reconcile(repository, change, rival->second, placements, merged.conflicts);
    }
  }
  merged.id = repository.apply(ours, placements, &merged.conflicts);
  return merged;
}

Merged merge_commits(Repository& repository, const Oid& ours, const Oid& theirs, Rivals rivals,
                     const std::optional<Oid>& earlier) {
  auto base = repository.merge_base(ours, theirs);
  if (base == theirs) return {ours};
  if (base == ours) return {theirs};
  if (base && earlier && repository.reaches(ours, *earlier) && amends(repository, theirs, *base, *earlier))
    base = earlier;

  auto merged = merge_trees(repository, base ? std::optional(repository.commit(*base).tree) : std::nullopt,
                            repository.commit(ours).tree, repository.commit(theirs).tree, rivals);
  std::string message = merged.conflicts.empty() ? "Merge\n" : "Merge, keeping both sides\n\n";
  for (const auto& path : merged.conflicts) message += fmt::format("Conflict: {}\n", printable(path));
  merged.id = repository.write({merged.id, {ours, theirs}, signature_of("Roost"), signature_of("Roost"), message});
  return merged;
}

Signature signature_of(const std::string& name, Time time) {
  return {name, "roost@localhost", time};
}

}  // namespace roost::memory
