#include "memory/rewriting.hpp"

#include <unicode/normalizer2.h>
#include <unicode/unistr.h>

namespace roost::memory {
namespace {

constexpr std::size_t shortest_quotation = 12;

std::string encoded(std::string_view utf8, const char* encoding) {
  const auto text = icu::UnicodeString::fromUTF8(utf8);
  std::string bytes(static_cast<std::size_t>(text.length()) * 4 + 4, '\0');
  bytes.resize(text.extract(0, text.length(), bytes.data(), static_cast<std::uint32_t>(bytes.size()), encoding));
  return bytes;
}

/// So that the epoch's commits are all new, and no clone of the one before shares any.
void mark_root(Commit& commit, std::int64_t epoch) {
  commit.message = commit.message.substr(0, commit.message.rfind("\nEpoch: ")) + fmt::format("\nEpoch: {}\n", epoch);
}

std::vector<Oid> mapped(const std::vector<Oid>& parents, const std::function<Oid(const Oid&)>& map) {
  std::vector<Oid> result;
  for (const auto& parent : parents) {
    if (const auto id = map(parent); std::ranges::count(result, id) == 0) result.push_back(id);
  }
  return result;
}

auto words_of(const Commit& commit) {
  return std::tie(commit.message, commit.author.name, commit.author.email, commit.committer.name,
                  commit.committer.email);
}

struct Likeness {
  std::string id;
  std::set<std::string> lines;  ///< But for its front matter, which notes from one template share.
  std::size_t size = 0;

  explicit Likeness(const std::string& text) {
    const auto end = text.starts_with("---") ? text.find("\n---") : std::string::npos;
    const auto body = end == std::string::npos ? 0 : end + 4;
    for (const auto& line : split(text.substr(0, body), '\n')) {
      if (line.starts_with("id:")) id = trim(line);
    }
    for (const auto& line : split(text.substr(body), '\n'))
      size += lines.emplace(trim(line)).second ? trim(line).size() : 0;
  }
};

/// From 0 to 1, and more if something besides their lines says that they are one note.
double likeness(const Repository& repository, const Change& gone, const Change& added) {
  if (gone.before->id == added.after->id) return repository.size_of(added.after->id) > Bytes{} ? 3 : 0;
  const Likeness one(repository.blob(gone.before->id));
  const Likeness other(repository.blob(added.after->id));
  if (!one.id.empty() && !other.id.empty()) return one.id == other.id ? 2 : 0;
  std::size_t shared = 0;
  for (const auto& line : one.lines) shared += other.lines.contains(line) ? line.size() : 0;
  const bool has_same_name = fs::path(gone.path).filename() == fs::path(added.path).filename();
  return static_cast<double>(shared) / static_cast<double>(std::max<std::size_t>(10, std::min(one.size, other.size))) +
         (has_same_name ? 0.5 : 0);
}

/// Whether Roost cut a quotation there.
bool is_cut_at(std::string_view text) {
  const auto rest = text.substr(std::min(text.find_first_not_of(" \n"), text.size()), 40);
  return rest.starts_with("…") || (rest.starts_with('[') && rest.find(" bytes left out]") != std::string_view::npos);
}

}  // namespace

Needle::Needle(const std::string& text) {
  if (trim(text).size() < 3 || std::string_view("[forgotten]").find(to_lower(trim(text))) != std::string_view::npos)
    fail(ErrorKind::invalid, "the text to forget is too short to be told from other text");
  UErrorCode status = U_ZERO_ERROR;
  const auto given = icu::UnicodeString::fromUTF8(text);
  for (const auto* form : {icu::Normalizer2::getNFCInstance(status), icu::Normalizer2::getNFDInstance(status)}) {
    std::string plain;
    form->normalize(given, status).toUTF8String(plain);
    std::ranges::replace_if(plain, [](char letter) { return letter == '\n' || letter == '\r' || letter == '\t'; }, ' ');
    for (const char* encoding : {"UTF-8", "windows-1252", "UTF-16LE", "UTF-16BE"}) {
      Form one{encoding};
      for (const auto& word : split(plain, ' ')) one.words.push_back(to_lower(encoded(word, encoding)));
      for (const char* space : {" ", "\n", "\r", "\t", "\u00A0"}) one.spaces.push_back(encoded(space, encoding));
      // That is what stands for a letter that the encoding lacks.
      const bool is_lossy = encoding[0] == 'w' && join(one.words, "").find('\x1A') != std::string::npos;
      if (!is_lossy && std::ranges::count(forms_, one.words, &Form::words) == 0) forms_.push_back(std::move(one));
    }
  }
}

std::size_t Needle::Form::end_of_match(std::string_view text, std::size_t start) const {
  auto at = start;
  for (const auto& word : words) {
    const auto end_of_last = at;
    for (bool is_space = at > start; is_space;) {
      const auto space =
          std::ranges::find_if(spaces, [&](const auto& one) { return text.substr(at).starts_with(one); });
      is_space = space != spaces.end();
      if (is_space) at += space->size();
    }
    const auto same = std::ranges::mismatch(word, text.substr(at)).in1 - word.begin();
    const bool is_apart = at == start || at > end_of_last;
    if (is_apart) at += same;
    if (is_apart && same == std::ssize(word)) continue;
    return at - start >= shortest_quotation && is_cut_at(text.substr(at)) ? at : std::string::npos;
  }
  return at;
}

std::string Needle::replace_in(std::string_view bytes, std::string_view replacement) const {
  std::string text(bytes);
  auto lower = to_lower(text);
  for (const auto& form : forms_) {
    std::string clean;
    std::size_t done = 0;
    for (std::size_t at = 0; (at = lower.find(form.words[0], std::max(at, done))) != std::string::npos; ++at) {
      // UTF-16 of the other order, read from an odd offset, looks the same.
      const auto end = form.spaces[0].size() == 2 && at % 2 == 1 ? std::string::npos : form.end_of_match(lower, at);
      if (end == std::string::npos) continue;
      clean += text.substr(done, at - done) + encoded(replacement, form.encoding);
      done = end;
    }
    if (done == 0) continue;
    text = clean.append(text, done);
    lower = to_lower(text);
  }
  return text;
}

Erasure::Erasure(const Target& target) : path_(target.path) {
  if (target.path.has_value() == target.text.has_value()) fail(ErrorKind::invalid, "give either a path or a text");
  if (target.text) needle_.emplace(*target.text);
  if (!path_) return;
  if (path_->starts_with("/memory/")) path_->erase(0, 8);
  if (path_->ends_with('/')) path_->pop_back();
  if (const auto fault = path_fault(*path_)) throw Error(ErrorKind::invalid, *fault);
  if (path_->find_first_of("./") != std::string::npos && path_->size() >= 3) needle_.emplace(*path_);
}

bool Erasure::is_in(const Repository& repository, const std::string& path, const std::optional<Entry>& entry) {
  if (!entry) return false;
  if (path_) return is_within(path, *path_) || earlier_versions_.contains({path, entry->id});
  const auto [place, is_new] = holds_it_.try_emplace(entry->id);
  if (is_new) place->second = needle_->is_in(repository.blob(entry->id));
  return place->second || needle_->is_in(path);
}

/// Call it with each commit's changes, the newest first. A later note that took an earlier name is another note.
void Erasure::follow_renames(const Repository& repository, const std::vector<Change>& changes) {
  for (const auto& change : changes) {
    const bool is_earlier = earlier_names_.contains(change.path);
    if (!change.after || !(is_earlier || is_within(change.path, *path_))) continue;
    for (const auto& version : {change.before, change.after}) {
      if (is_earlier && version) earlier_versions_.emplace(change.path, version->id);
    }
    if (change.before) continue;
    earlier_names_.erase(change.path);
    const Change* origin = nullptr;
    double best = 0.7;
    for (const auto& gone : changes) {
      const auto score = gone.after ? 0 : likeness(repository, gone, change);
      if (score >= best) std::tie(origin, best) = std::pair(&gone, score);
    }
    if (origin == nullptr) continue;
    earlier_names_.insert(origin->path);
    earlier_versions_.emplace(origin->path, origin->before->id);
  }
}

Findings Erasure::survey(const Snapshot& snapshot) {
  const auto& repository = snapshot.repository;
  Findings findings;
  std::set<std::string> paths;
  const auto history = repository.history(snapshot.commit);
  for (auto id = history.rbegin(); id != history.rend(); ++id) {
    const auto commit = repository.commit(*id);
    const auto changes = repository.changes_of(commit);
    // A merge repeats its other side's changes, whose own commits are still to come.
    if (path_ && commit.parents.size() < 2) follow_renames(repository, changes);
    bool has_it = false;
    for (const auto& change : changes) {
      taken_paths_.insert(change.path);
      if (!is_in(repository, change.path, change.after)) continue;
      has_it = true;
      paths.insert(change.path);
    }
    auto cleaned = commit;
    clean(cleaned, false);
    findings.commits += has_it ? 1 : 0;
    if (words_of(cleaned) == words_of(commit)) continue;
    ++findings.messages;
    for (const auto& change : changes) findings.spoken_of.insert(change.path);
  }
  for (const auto& path : paths) {
    const auto id = snapshot.id_of(path);
    (id && is_in(repository, path, Entry{*id}) ? findings.paths : findings.past_paths).push_back(path);
  }
  return findings;
}

/// Two paths that differ only in what is forgotten stay two.
std::string Erasure::clean_path(const std::string& path) {
  if (path_ || !needle_->is_in(path)) return path;
  const auto [place, is_new] = new_paths_.try_emplace(path);
  if (is_new) {
    const fs::path plain = needle_->replace_in(path, "forgotten");
    place->second = plain;
    for (int count = 2; !taken_paths_.insert(place->second).second; ++count)
      place->second =
          plain.parent_path() / fmt::format("{} {}{}", plain.stem().string(), count, plain.extension().string());
  }
  return place->second;
}

Placements Erasure::clean(const Repository& old, Repository& next, const std::vector<Change>& changes) {
  Placements placements;
  for (const auto& change : changes) {
    auto& entry = placements[clean_path(change.path)] = change.after;
    if (!is_in(old, change.path, change.after)) continue;
    entry = path_ ? std::nullopt
                  : std::optional(Entry{next.write_blob(needle_->replace_in(old.blob(entry->id))), entry->mode});
  }
  return placements;
}

void Erasure::clean(Commit& commit, bool touched_it) const {
  // What it says of the note cannot be told from what it says of its other files.
  if (path_ && touched_it) {
    const auto trailer = commit.message.rfind("\nSession: ");
    commit.message = "Update memory\n" + (trailer == std::string::npos ? "" : commit.message.substr(trailer, 24));
  }
  if (!needle_) return;
  for (auto* text :
       {&commit.message, &commit.author.name, &commit.author.email, &commit.committer.name, &commit.committer.email})
    *text = needle_->replace_in(*text);
}

void Erasure::rewrite(const Snapshot& snapshot, Repository& next) {
  survey(snapshot);
  const auto& old = snapshot.repository;
  std::map<Oid, Oid> commits;
  for (const auto& id : old.history(snapshot.commit)) {
    auto commit = old.commit(id);
    const auto changes = old.changes_of(commit);
    const bool touched_it = std::ranges::any_of(changes, [&](const Change& change) {
      return is_in(old, change.path, change.before) || is_in(old, change.path, change.after);
    });
    commit.parents = mapped(commit.parents, [&](const Oid& parent) { return commits.at(parent); });
    const auto base = commit.parents.empty() ? std::nullopt : std::optional(next.commit(commit.parents[0]).tree);
    std::vector<std::string> displaced;
    commit.tree = next.apply(base, clean(old, next, changes), &displaced);
    clean(commit, touched_it);
    if (!base) mark_root(commit, snapshot.epoch + 1);
    const bool is_left_empty = touched_it && commit.parents.size() == 1 && commit.tree == base;
    commits[id] = is_left_empty ? commit.parents[0] : next.write(commit);
  }
  next.set_tip(commits.at(snapshot.commit));
}

std::optional<std::pair<std::string, std::string>> Erasure::clean(const std::string& path,
                                                                  std::string_view bytes) const {
  if (!path_) return std::pair(needle_->replace_in(path, "forgotten"), needle_->replace_in(bytes));
  if (is_within(path, *path_)) return std::nullopt;
  return std::pair(path, std::string(bytes));
}

std::optional<Oid> last_commit_before(const Snapshot& snapshot, Time time) {
  std::optional<Oid> last;
  for (auto id = snapshot.commit;;) {
    const auto commit = snapshot.repository.commit(id);
    if (commit.parents.empty()) return last;
    // A guest dates its own commits, so one that claims to be old counts only if all before it do.
    if (commit.committer.time < time && !last) last = id;
    if (commit.committer.time >= time && commit.committer.time < now() + 24h) last.reset();
    id = commit.parents[0];
  }
}

void cut_history(const Snapshot& snapshot, Repository& next, const Oid& first) {
  const auto& old = snapshot.repository;
  const auto roost = signature_of("Roost", old.commit(first).committer.time);
  Commit start{old.commit(first).tree, {}, roost, roost, "Begin here; older history was dropped\n"};
  mark_root(start, snapshot.epoch + 1);
  const auto root = next.write(start);
  std::map<Oid, Oid> commits{{first, root}};
  for (const auto& id : old.history(snapshot.commit, first)) {
    auto commit = old.commit(id);
    commit.parents =
        mapped(commit.parents, [&](const Oid& parent) { return commits.contains(parent) ? commits.at(parent) : root; });
    if (commit.parents.empty()) mark_root(commit, snapshot.epoch + 1);
    commits[id] = next.write(commit);
  }
  next.set_tip(commits.at(snapshot.commit));
}

}  // namespace roost::memory
