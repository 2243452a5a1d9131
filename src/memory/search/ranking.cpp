// Every note gets a score from its counts of terms (BM25), its names, its date and its vectors. The best few dozen are
// then read, for how close together the terms stand.

#include "memory/search/ranking.hpp"

#include <cmath>

#include "memory/search/note.hpp"
#include "memory/search/passages.hpp"
#include "memory/search/text.hpp"
#include "memory/search/vectors.hpp"
#include "memory/search/words.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t most_terms = 48;
constexpr std::size_t notes_read = 40;

constexpr double saturation = 1.2;
constexpr double length_effect = 0.4;

// What each kind of evidence is worth, where BM25 is worth 1.
constexpr double name_worth = 2;
constexpr double whole_name_worth = 4;
constexpr double kin_worth = 0.4;
constexpr double date_worth = 1.7;
constexpr double meaning_worth = 0.45;
constexpr double cover_worth = 1;
constexpr double pair_worth = 0.7;
constexpr double time_worth = 0.5;

/// What was made of a conversation should come before its record.
constexpr double raw_worth = 0.85;

/// From 1, for a note of that time. People write of things after they happen, so a later note is nearer than an
/// earlier one; and a note that covers a month says little of one day.
double nearness(const Period& note, const Period& wanted) {
  if (note.first > wanted.last) return 0.8 * std::exp((wanted.last - note.first) / 10.0);
  if (note.last < wanted.first) return 0.5 * std::exp((note.last - wanted.first) / 3.0);
  return note.last - note.first > wanted.last - wanted.first ? 0.7 : 1;
}

std::vector<Term> terms_in(const std::string& text, const std::vector<Date>& dates) {
  auto words = terms_of(text, Side::query);
  if (!std::ranges::all_of(words, is_minor)) std::erase_if(words, is_minor);
  for (const auto& date : dates) {
    if (date.year == 0 || date.day == 0) continue;
    // Alone, these would match any number.
    std::erase_if(words,
                  [&](const auto& word) { return parse_count(word) == date.day || parse_count(word) == date.month; });
    words.push_back(day_term(date.period().first));
  }
  std::vector<Term> terms;
  for (auto& word : words) {
    if (terms.size() < most_terms && std::ranges::count(terms, word, &Term::text) == 0)
      terms.push_back({std::move(word)});
  }
  return terms;
}

class Ranking {
 public:
  Ranking(Index& index, const Folders& folders, const Query& query)
      : index_(index), cards_(index.cards()), query_(query), notes_(cards_.size()) {
    for (Slot slot = 0; slot < cards_.size(); ++slot) {
      const auto& card = cards_[slot];
      notes_[slot].is_visible = card.is_note && folders.covers(card.path);
      if (!notes_[slot].is_visible) continue;
      notes_[slot].length = card.length;
      ++count_;
      usual_length_ += card.length;
    }
    usual_length_ = std::max(usual_length_ / std::max(count_, 1.0), 1.0);
  }

  store::Page<Hit> run(const Repository& repository, std::string_view meaning) {
    for (auto& term : terms_) score_term(term);
    score_whole_names();
    score_dates();
    if (!meaning.empty()) score_meaning(meaning);

    const auto skip = std::min(query_.skip, cards_.size());
    auto found = best(std::max(notes_read, skip + query_.limit + 1));
    const auto read = std::span(found).first(std::min(notes_read, found.size()));
    for (auto& one : read) look_inside(one);
    std::ranges::sort(read, {},
                      [&](const Found& one) { return std::pair(-one.score, std::string_view(cards_[one.slot].path)); });

    store::Page<Hit> page;
    for (auto at = skip; at < std::min(found.size(), skip + query_.limit); ++at)
      page.items.push_back(hit_of(repository, found[at]));
    if (found.size() > skip + query_.limit) page.next = std::to_string(skip + query_.limit);
    return page;
  }

 private:
  struct Note {
    double score = 0;
    int length = 0;
    int count = 0;  ///< Of the term at hand.
    int line_by_meaning = 0;
    bool is_visible = false;
    bool is_found = false;  ///< Without it, the score is only a leaning.
  };

  struct Found {
    Slot slot = 0;
    double score = 0;
    std::optional<int> line;
  };

  double rarity(std::size_t holders) const {
    return std::log(1 + (count_ - static_cast<double>(holders) + 0.5) / (static_cast<double>(holders) + 0.5));
  }

  void add(Slot slot, double score) {
    notes_[slot].score += score;
    notes_[slot].is_found = true;
  }

  /// Counts them, and gives the notes that had no count before.
  std::vector<Slot> tally(const std::vector<Slot>& occurrences) {
    std::vector<Slot> holders;
    for (const auto slot : occurrences) {
      if (notes_[slot].is_visible && notes_[slot].count++ == 0) holders.push_back(slot);
    }
    return holders;
  }

  std::vector<Slot> occurrences_of_kin(const std::string& term) {
    if (term.size() < shortest_root || is_minor(term) || std::isalpha(static_cast<unsigned char>(term[0])) == 0)
      return {};
    auto slots = index_.occurrences_of_longer(term);
    for (auto size = shortest_root; size < term.size(); ++size)
      std::ranges::copy(index_.occurrences(term.substr(0, size)), std::back_inserter(slots));
    return slots;
  }

  void score_term(Term& term) {
    const auto holders = tally(index_.occurrences(term.text));
    term.weight = rarity(holders.size());
    for (const auto slot : holders) {
      const double count = notes_[slot].count;
      const auto damping = saturation * (1 - length_effect + length_effect * notes_[slot].length / usual_length_);
      add(slot, term.weight * count * (saturation + 1) / (count + damping));
    }
    const auto kin = tally(occurrences_of_kin(term.text));
    const auto kin_weight = kin_worth * rarity(holders.size() + kin.size());
    for (const auto slot : kin) add(slot, kin_weight);
    for (const auto* slots : {&holders, &kin}) {
      for (const auto slot : *slots) notes_[slot].count = 0;
    }

    const auto named = tally(index_.occurrences(name_term(term.text)));
    const auto name_weight = name_worth * std::min(term.weight, rarity(named.size()));
    for (const auto slot : named) {
      add(slot, name_weight);
      notes_[slot].count = 0;
    }
  }

  void score_whole_names() {
    const auto weight = whole_name_worth * rarity(1) * static_cast<double>(std::max<std::size_t>(terms_.size(), 1));
    for (const auto& row : index_.query("SELECT DISTINCT slot FROM names WHERE name = ?", key_of(query_.text))) {
      if (notes_.at(row.get<Slot>(0)).is_visible) add(row.get<Slot>(0), weight);
    }
  }

  void score_dates() {
    const auto relative = dates_.empty() ? find_relative_period(query_.text, current_day()) : std::nullopt;
    if (dates_.empty() && !relative) return;
    const bool is_exact = relative || (dates_[0].year != 0 && dates_[0].month + dates_[0].week != 0);
    std::vector<std::pair<Slot, double>> near;
    std::size_t inside = 0;
    for (Slot slot = 0; slot < cards_.size(); ++slot) {
      const auto& period = cards_[slot].period;
      if (!notes_[slot].is_visible || !period) continue;
      double most = relative ? nearness(*period, *relative) : 0;
      for (const auto& date : dates_) most = std::max(most, nearness(*period, date.period(period->first)));
      near.emplace_back(slot, most);
      inside += most == 1 ? 1 : 0;
    }
    const auto weight = date_worth * rarity(std::max<std::size_t>(inside, 1));
    for (const auto& [slot, worth] : near) {
      notes_[slot].score += weight * worth;
      if (is_exact && worth == 1) notes_[slot].is_found = true;
    }
  }

  /// Models differ in what they call close, so a note is judged by how far it stands out from the others.
  void score_meaning(std::string_view meaning) {
    std::vector<std::pair<Slot, double>> close;
    double sum = 0;
    double squares = 0;
    for (Slot slot = 0; slot < cards_.size(); ++slot) {
      if (!notes_[slot].is_visible || !cards_[slot].vectors) continue;
      const auto [closeness, line] = closest(*cards_[slot].vectors, meaning);
      if (line == 0) continue;
      notes_[slot].line_by_meaning = line;
      close.emplace_back(slot, closeness);
      sum += closeness;
      squares += closeness * closeness;
    }
    if (close.empty()) return;
    const auto mean = sum / static_cast<double>(close.size());
    const auto spread = std::sqrt(std::max(squares / static_cast<double>(close.size()) - mean * mean, 0.0004));
    const auto weight = meaning_worth * rarity(1);
    // A note that has no vectors yet counts as a usual one.
    for (auto& note : notes_) note.score += 2 * weight;
    for (const auto& [slot, closeness] : close) {
      notes_[slot].score += weight * std::max((closeness - mean) / spread, -2.0);
      if (closeness >= mean && closeness > 0.15) notes_[slot].is_found = true;
    }
  }

  bool passes(const Card& card) const {
    return (query_.folder.empty() || is_within(card.path, query_.folder)) && (type_.empty() || card.type == type_) &&
           (!query_.period || (card.period && card.period->overlaps(*query_.period)));
  }

  double worth_of(Slot slot) const { return is_within(cards_[slot].path, "timeline/raw") ? raw_worth : 1; }

  std::vector<Found> best(std::size_t count) const {
    // With no words, a filter lists all that passes it.
    const bool lists = trim(query_.text).empty() && (!query_.folder.empty() || !type_.empty() || query_.period);
    std::vector<Found> found;
    for (Slot slot = 0; slot < cards_.size(); ++slot) {
      if ((notes_[slot].is_found || (lists && notes_[slot].is_visible)) && passes(cards_[slot]))
        found.push_back({slot, notes_[slot].score * worth_of(slot)});
    }
    count = std::min(count, found.size());
    std::ranges::partial_sort(found, found.begin() + static_cast<std::ptrdiff_t>(count), [&](auto& one, auto& other) {
      return one.score != other.score ? one.score > other.score : cards_[one.slot].path < cards_[other.slot].path;
    });
    found.resize(count);
    return found;
  }

  void look_inside(Found& found) {
    const auto passage = best_passage(index_.terms(found.slot), terms_);
    found.line = passage.line;
    found.score += worth_of(found.slot) * (cover_worth * passage.cover + pair_worth * passage.pairs +
                                           (asks_when_ ? time_worth * passage.with_time : 0));
  }

  Hit hit_of(const Repository& repository, const Found& found) {
    const auto& card = cards_[found.slot];
    const auto text = decode_note(repository.blob(card.blob));
    const auto lines = lines_of(text);
    auto line = found.line ? *found.line : best_passage(index_.terms(found.slot), terms_).line;
    if (line == 0) line = notes_[found.slot].line_by_meaning;
    if (line == 0) {
      line = read_front_matter(text).lines + 1;
      while (line < std::ssize(lines) && trim(lines[line - 1]).empty()) ++line;
      if (line > std::ssize(lines)) line = 1;
    }
    return {card.path, line, std::round(found.score * 10'000) / 10'000, snippet_at(lines, line, terms_)};
  }

  Index& index_;
  const std::vector<Card>& cards_;
  const Query& query_;
  std::vector<Note> notes_;
  double count_ = 0;
  double usual_length_ = 0;
  std::string type_ = fold(query_.type);
  bool asks_when_ = to_lower(query_.text).starts_with("when ") || to_lower(query_.text).starts_with("how long ");
  std::vector<Date> dates_ = [&] {
    auto dates = find_dates(query_.text);
    dates.resize(std::min<std::size_t>(dates.size(), 4));
    return dates;
  }();
  std::vector<Term> terms_ = terms_in(query_.text, dates_);
};

}  // namespace

store::Page<Hit> rank(Index& index, const Repository& repository, const Folders& folders, const Query& query,
                      std::string_view meaning) {
  return Ranking(index, folders, query).run(repository, meaning);
}

}  // namespace roost::memory
