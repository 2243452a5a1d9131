#pragma once

// The search index of one vault: a SQLite file, and a card in RAM for each file. It blocks, is for one thread at a
// time, and throws `internal` if the file is damaged.

#include <unordered_map>

#include "memory/search/dates.hpp"
#include "memory/vault.hpp"

namespace roost::memory {

/// A place among the cards.
using Slot = std::size_t;

/// A note's passages as points on a sphere.
struct Vectors {
  std::vector<int> lines;  ///< Where each begins.
  std::string bytes;       ///< Theirs, one after another.
};

struct Card {
  std::string path;  ///< Empty in a free slot.
  Oid blob;
  bool is_note = false;  ///< Of another file, only the name is known.
  std::string type;      ///< Folded.
  int length = 0;        ///< In terms.
  std::optional<Period> period;
  std::optional<Vectors> vectors;
};

/// What a file can be called, best first.
enum class Naming { id, alias, file, folder };

/// A name or a path as links compare it: folded, and without ".md".
std::string key_of(std::string_view name);

/// What follows the last slash.
std::string_view leaf_of(std::string_view path);

/// The term that a note has for each word of its names.
std::string name_term(std::string_view term);

/// The term that a line has for each day that it mentions.
std::string day_term(Day day);

class Index {
 public:
  /// It begins anew if the file is of another version.
  explicit Index(const fs::path& folder);

  static void remove(const fs::path& folder);

  /// Takes in some of what has changed. Returns whether it now matches the snapshot.
  bool catch_up(const Snapshot& snapshot);

  const std::vector<Card>& cards() const { return cards_; }
  std::optional<Slot> find(const std::string& path) const;

  /// A slot for each time that a note has the term; those of one note are together.
  std::vector<Slot> occurrences(const std::string& term);

  /// The same for the terms that begin with it, and are longer.
  std::vector<Slot> occurrences_of_longer(const std::string& term);

  /// Between spaces, with a line for each of the note's, after one for its names.
  std::string terms(Slot slot);

  void set_vectors(Slot slot, std::optional<Vectors> vectors) { cards_.at(slot).vectors = std::move(vectors); }

  std::string setting(const std::string& name);
  void set(const std::string& name, const std::string& value);
  void transact(const std::function<void()>& work);

  template <class... Parameters>
  std::vector<store::Row> query(std::string_view statement, const Parameters&... parameters) {
    const std::array<store::Value, sizeof...(Parameters)> values{store::to_value(parameters)...};
    return file_->run(statement, values).rows;
  }

  std::optional<std::string> loaded_model;  ///< Whose vectors the cards have.

 private:
  void load_cards();
  void plan(const Snapshot& snapshot);
  void apply(const Repository& repository, const Change& change);
  void erase(Slot slot);
  void insert(Slot slot, Card card, const std::string& text);
  Slot free_slot();
  std::vector<Slot> slots_in(const std::vector<store::Row>& rows) const;

  std::unique_ptr<store::Connection> file_;
  std::vector<Card> cards_;
  std::unordered_map<std::string, Slot> slots_;
  Slot first_free_ = 0;      ///< None before it is.
  std::optional<Oid> tree_;  ///< What it matches, once nothing is pending.
  std::vector<Change> pending_;
};

}  // namespace roost::memory
