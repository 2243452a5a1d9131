#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace roost::cli {

struct Key {
  enum class Name {
    unknown,
    text,
    enter,
    left,
    right,
    up,
    down,
    word_left,
    word_right,
    home,
    end,
    backspace,
    erase,
    erase_or_end,
    cut_word_left,
    cut_word_right,
    cut_to_home,
    cut_to_end,
    paste_cut,
    clear_screen,
    interrupt,
    suspend,
  };

  Name name = Name::unknown;
  std::string text;  ///< Valid UTF-8, with no control character but line breaks and tabs. A paste is one key.
};

/// Finds the keys in what a terminal sends, however that is cut into reads.
class KeyReader {
 public:
  void add(std::string_view bytes);
  std::optional<Key> next();

 private:
  std::optional<Key> next_paste();
  std::size_t size_of_next() const;

  std::string pending_;
  Clock::time_point added_at_;
};

}  // namespace roost::cli
