#include "memory/search/index.hpp"

#include <charconv>

#include "memory/search/note.hpp"
#include "memory/search/text.hpp"
#include "memory/search/words.hpp"
#include "store/sqlite.hpp"

namespace roost::memory {
namespace {

/// Raise it with each change to the tables, or to what a note gives.
constexpr int version = 1;

constexpr const char* file_name = "search.db";
constexpr Duration longest_step = 500ms;
constexpr int dated_lines = 4;

constexpr const char* tables = R"(
  CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
  CREATE TABLE files (slot INTEGER PRIMARY KEY, path TEXT, blob TEXT, type TEXT, length INT, first INT, last INT);
  CREATE TABLE names (slot INT, naming INT, name TEXT, PRIMARY KEY (slot, naming, name)) WITHOUT ROWID;
  CREATE INDEX names_by_name ON names (name);
  CREATE TABLE links (slot INT, line INT, target TEXT, leaf TEXT, PRIMARY KEY (slot, line, target)) WITHOUT ROWID;
  CREATE INDEX links_by_leaf ON links (leaf);
  CREATE TABLE flaws (slot INT, line INT, kind TEXT, message TEXT, PRIMARY KEY (slot, line, kind)) WITHOUT ROWID;
  CREATE TABLE vectors (slot INT, line INT, blob TEXT, hash TEXT, vector BLOB);
  CREATE INDEX vectors_by_slot ON vectors (slot);
  CREATE VIRTUAL TABLE texts USING fts5(terms, tokenize = "ascii tokenchars '_'", columnsize = 0);
  CREATE VIRTUAL TABLE occurrences USING fts5vocab(texts, instance);
)";

std::vector<std::pair<Naming, std::string>> names_of(const std::string& path, const FrontMatter& matter) {
  std::vector<std::pair<Naming, std::string>> names{{Naming::file, std::string(leaf_of(path))}};
  if (key_of(names[0].second) == "_index") names.emplace_back(Naming::folder, fs::path(path).parent_path().filename());
  if (!matter.id.empty()) names.emplace_back(Naming::id, matter.id);
  for (const auto& alias : matter.aliases) names.emplace_back(Naming::alias, alias);
  return names;
}

std::string line_of_names(const std::string& path, const FrontMatter& matter) {
  auto names = matter.title;
  for (const auto& [naming, name] : names_of(path, matter)) names += " " + key_of(name);
  std::string line;
  for (const auto& term : terms_of(names)) line += name_term(term) + " ";
  return line;
}

/// Gives how many of them have weight.
int add_terms(std::string& terms, std::string_view line) {
  int count = 0;
  terms += '\n';
  for (const auto& term : terms_of(line)) {
    terms.append(term).push_back(' ');
    count += is_minor(term) ? 0 : 1;
  }
  if (line.find("19") == std::string_view::npos && line.find("20") == std::string_view::npos) return count;
  for (const auto& date : find_dates(line)) {
    if (date.year != 0 && date.day != 0) terms += day_term(date.period().first) + " ";
  }
  return count;
}

/// The front matter says it, or the path, or else the first few lines.
std::optional<Period> period_of(const std::string& path, const FrontMatter& matter,
                                const std::vector<std::string_view>& lines) {
  if (matter.period) return matter.period;
  std::optional<Period> period;
  // "2024/05/2024-05-08.md" says the most in its last part.
  for (const auto part : {leaf_of(path), std::string_view(path)}) period = period ? period : find_period(part);
  for (int at = 0; !period && at < std::min<int>(matter.lines + dated_lines, static_cast<int>(lines.size())); ++at)
    period = find_period(lines[at].substr(0, 200));
  return period;
}

bool is_conflict_copy(std::string_view path) {
  const auto stem = fs::path(path).stem().string();
  const auto ending = conflict_name("", Oid());
  return stem.size() > ending.size() && stem.ends_with(')') &&
         stem.substr(stem.size() - ending.size()).starts_with(ending.substr(0, ending.find('0')));
}

std::vector<Flaw> conflicts_in(const std::string& path, const std::vector<std::string_view>& lines) {
  std::vector<Flaw> flaws;
  if (is_conflict_copy(path))
    flaws.push_back({1, "conflict", "this is another writer's version of a file; keep what is right, and remove it"});
  for (int at = 0; at < std::ssize(lines); ++at) {
    if (lines[at].find(conflict_mark) != std::string_view::npos)
      flaws.push_back({at + 1, "conflict", "two writers changed these lines; keep what is right"});
  }
  return flaws;
}

}  // namespace

std::string key_of(std::string_view name) {
  auto key = fold(trim(name));
  if (key.ends_with(".md")) key.resize(key.size() - 3);
  return key;
}

std::string_view leaf_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string name_term(std::string_view term) {
  return fmt::format("{0}n{0}{1}", minor_mark, term);
}

std::string day_term(Day day) {
  return fmt::format("{0}d{0}{1}", minor_mark, static_cast<unsigned>(day));
}

Index::Index(const fs::path& folder) {
  make_private_folders(folder);
  file_ = store::open_sqlite(folder / file_name);
  if (query("PRAGMA user_version").at(0).get<int>(0) != version) {
    file_.reset();
    remove(folder);
    file_ = store::open_sqlite(folder / file_name);
    file_->run_script(fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT", tables, version));
  }
  // A power cut may lose the last changes, which the vault still has.
  file_->run_script("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000");
  tree_ = Oid::parse(setting("tree"));
  load_cards();
}

void Index::remove(const fs::path& folder) {
  for (const char* suffix : {"-wal", "-shm", ""}) remove_tree(folder / (std::string(file_name) + suffix));
}

void Index::load_cards() {
  for (const auto& row : query("SELECT slot, path, blob, type, length, first, last FROM files ORDER BY slot")) {
    cards_.resize(row.get<std::uint32_t>(0) + 1);
    auto& card = cards_.back();
    card = {row.get<std::string>(1), Oid::parse(row.get<std::string>(2)).value(), is_note(row.get<std::string>(1)),
            row.get<std::string>(3), row.get<int>(4)};
    if (const auto first = row.get<std::optional<Day>>(5)) card.period = {*first, row.get<Day>(6)};
    slots_[card.path] = cards_.size() - 1;
  }
}

std::string Index::setting(const std::string& name) {
  const auto rows = query("SELECT value FROM settings WHERE name = ?", name);
  return rows.empty() ? "" : rows[0].get<std::string>(0);
}

void Index::set(const std::string& name, const std::string& value) {
  query("INSERT OR REPLACE INTO settings (name, value) VALUES (?, ?)", name, value);
}

/// After a failure the cards are ahead of the file, so the owner closes the index, and that rolls back.
void Index::transact(const std::function<void()>& work) {
  file_->begin(store::Connection::Access::write);
  work();
  file_->commit();
}

bool Index::catch_up(const Snapshot& snapshot) {
  const auto is_done = [&] { return pending_.empty() && tree_ == snapshot.tree; };
  if (is_done()) return true;
  transact([&] {
    for (const auto end = Clock::now() + longest_step; !is_done() && Clock::now() < end;) {
      if (pending_.empty()) plan(snapshot);
      if (pending_.empty()) break;
      apply(snapshot.repository, pending_.back());
      pending_.pop_back();
    }
    set("tree", pending_.empty() && tree_ ? tree_->str() : "");
  });
  return is_done();
}

void Index::plan(const Snapshot& snapshot) {
  pending_ = snapshot.repository.diff(tree_, snapshot.tree);
  if (!tree_) {
    // A crash may have left the file between two trees.
    auto gone = slots_;
    for (const auto& change : pending_) gone.erase(change.path);
    for (const auto& [path, slot] : gone) pending_.push_back({path});
  }
  std::ranges::reverse(pending_);
  tree_ = snapshot.tree;
}

void Index::apply(const Repository& repository, const Change& change) {
  const auto& entry = change.after;
  const bool is_file = entry && (entry->mode == Mode::file || entry->mode == Mode::program);
  const auto old = find(change.path);
  if (old && is_file && cards_[*old].blob == entry->id) return;
  if (old) erase(*old);
  // The vectors of a note that has changed stay, since most of its passages have not.
  if (old && !is_file) query("DELETE FROM vectors WHERE slot = ?", *old);
  if (!is_file) return;
  const Card card{change.path, entry->id, is_note(change.path)};
  insert(old ? *old : free_slot(), card, card.is_note ? decode_note(repository.blob(entry->id)) : "");
}

void Index::erase(Slot slot) {
  for (const char* table : {"files", "names", "links", "flaws"})
    query(fmt::format("DELETE FROM {} WHERE slot = ?", table), slot);
  query("DELETE FROM texts WHERE rowid = ?", slot);
  slots_.erase(cards_[slot].path);
  cards_[slot] = {};
  first_free_ = std::min(first_free_, slot);
}

Slot Index::free_slot() {
  while (first_free_ < cards_.size() && !cards_[first_free_].path.empty()) ++first_free_;
  if (first_free_ == cards_.size()) cards_.emplace_back();
  return first_free_;
}

void Index::insert(Slot slot, Card card, const std::string& text) {
  const auto matter = read_front_matter(text);
  const auto lines = lines_of(text);
  if (card.is_note) {
    auto terms = line_of_names(card.path, matter);
    for (const auto line : lines) card.length += add_terms(terms, line);
    query("INSERT INTO texts (rowid, terms) VALUES (?, ?)", slot, terms);
    card.type = fold(matter.type);
    card.period = period_of(card.path, matter, lines);
  }
  const auto& period = card.period;
  query("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", slot, card.path, card.blob.str(), card.type, card.length,
        period ? std::optional(period->first) : std::nullopt, period ? period->last : 0);
  for (const auto& [naming, name] : names_of(card.path, matter))
    query("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", slot, static_cast<int>(naming), key_of(name));
  for (const auto& [line, target] : find_links(text, matter.lines))
    query("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", slot, line, target, key_of(leaf_of(target)));
  for (const auto& flaws : {matter.flaws, conflicts_in(card.path, lines)}) {
    for (const auto& [line, kind, message] : flaws)
      query("INSERT OR IGNORE INTO flaws VALUES (?, ?, ?, ?)", slot, line, kind, message);
  }
  slots_[card.path] = slot;
  cards_[slot] = std::move(card);
}

std::optional<Slot> Index::find(const std::string& path) const {
  const auto found = slots_.find(path);
  return found == slots_.end() ? std::nullopt : std::optional(found->second);
}

// One row of text is much cheaper to hand over than a row for each occurrence.
std::vector<Slot> Index::occurrences(const std::string& term) {
  return slots_in(query("SELECT group_concat(doc) FROM occurrences WHERE term = ?", term));
}

std::vector<Slot> Index::occurrences_of_longer(const std::string& term) {
  return slots_in(query("SELECT group_concat(doc) FROM occurrences WHERE term >= ? AND term <= ?", term + "0",
                        term + "\U0010FFFF"));
}

std::vector<Slot> Index::slots_in(const std::vector<store::Row>& rows) const {
  const auto text = rows.at(0).get<std::optional<std::string>>(0).value_or("");
  std::vector<Slot> slots;
  for (const char *at = text.data(), *end = at + text.size(); at < end; ++at) {
    at = std::from_chars(at, end, slots.emplace_back()).ptr;
    if (slots.back() >= cards_.size()) fail(ErrorKind::internal, "the search index names a note that it does not have");
  }
  return slots;
}

std::string Index::terms(Slot slot) {
  return query("SELECT terms FROM texts WHERE rowid = ?", slot).at(0).get<std::string>(0);
}

}  // namespace roost::memory
