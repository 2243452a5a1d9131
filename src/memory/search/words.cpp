#include "memory/search/words.hpp"

#include <libstemmer.h>
#include <unicode/brkiter.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>
#include <unicode/utf8.h>

#include <memory>
#include <unordered_map>

#include "base/text.hpp"
#include "memory/search/text.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t longest_term = 100;

constexpr std::string_view stop_words =
    "a about after again all also am an and any are as at be because been before being both but by can could d did do "
    "does doing during each for from had has have having he her here hers herself him himself his how i if in into is "
    "it its just kind likely ll m many me might more most much my no nor not of on once only or other our ours out "
    "over own re s same she should so some sort such t than that the their theirs them then there these they this "
    "those through to too type up us ve very was we were what when where which while who whom whose why will with "
    "would you your yours";

/// What a stemmer cannot know. The first of each group stands for the rest.
constexpr std::string_view irregular_words =
    "become became,begin began begun,break broke broken,bring brought,build built,buy bought,catch caught,"
    "child children,choose chose chosen,come came,draw drew drawn,drink drank drunk,drive drove driven,eat ate eaten,"
    "fall fell fallen,feel felt,fight fought,find found,fly flew flown,foot feet,forget forgot forgotten,"
    "get got gotten,give gave given,go went gone goes,grow grew grown,hear heard,hold held,keep kept,know knew known,"
    "lead led,learn learnt,leave left,lend lent,lose lost,make made,man men,mean meant,meet met,mouse mice,pay paid,"
    "person people,ride rode ridden,run ran,say said,see saw seen,sell sold,send sent,shoot shot,sing sang sung,"
    "sit sat,sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,swim swam swum,take took taken,"
    "teach taught,tell told,think thought,throw threw thrown,tooth teeth,understand understood,wake woke woken,"
    "wear wore worn,win won,woman women,write wrote written";

std::string stem_of(std::string_view word) {
  using Stemmer = std::unique_ptr<sb_stemmer, decltype(&sb_stemmer_delete)>;
  thread_local const Stemmer english(sb_stemmer_new("english", "UTF_8"), sb_stemmer_delete);
  thread_local const Stemmer russian(sb_stemmer_new("russian", "UTF_8"), sb_stemmer_delete);
  auto* stemmer = (word.starts_with('\xd0') || word.starts_with('\xd1') ? russian : english).get();
  const auto* stem =
      sb_stemmer_stem(stemmer, reinterpret_cast<const sb_symbol*>(word.data()), static_cast<int>(word.size()));
  if (stem == nullptr) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(stem), static_cast<std::size_t>(sb_stemmer_length(stemmer))};
}

std::string term_of(std::string_view word) {
  static const auto special = [] {
    std::unordered_map<std::string, std::string> terms;
    for (const auto& one : split(stop_words, ' ')) terms[one] = minor_mark + one;
    for (const auto& group : split(irregular_words, ',')) {
      const auto forms = split(group, ' ');
      for (const auto& form : forms) terms[form] = stem_of(forms[0]);
    }
    return terms;
  }();
  const auto found = special.find(std::string(word));
  return found != special.end() ? found->second : stem_of(head_of(word, longest_term));
}

/// How a script shows where its words end.
enum class Writing { none, spaced, by_character, by_dictionary };

Writing writing_of(UChar32 letter) {
  if (letter < 0x80) return letter > 0 && std::isalnum(letter) != 0 ? Writing::spaced : Writing::none;
  const auto category = U_GET_GC_MASK(letter);
  if (u_hasBinaryProperty(letter, UCHAR_EXTENDED_PICTOGRAPHIC) != 0) return Writing::by_character;
  if ((category & (U_GC_L_MASK | U_GC_M_MASK | U_GC_N_MASK)) == 0) return Writing::none;
  for (const auto script : {USCRIPT_HAN, USCRIPT_HIRAGANA, USCRIPT_KATAKANA, USCRIPT_HANGUL}) {
    if (uscript_hasScript(letter, script) != 0) return Writing::by_character;
  }
  const bool is_unspaced = u_getIntPropertyValue(letter, UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT;
  return is_unspaced ? Writing::by_dictionary : Writing::spaced;
}

/// Takes it off the front.
UChar32 take_letter(std::string_view& text) {
  int size = 0;
  UChar32 letter = 0;
  U8_NEXT(text.data(), size, static_cast<int>(text.size()), letter);  // NOLINT(bugprone-inc-dec-in-conditions)
  text.remove_prefix(size);
  return letter;
}

void add_characters(std::vector<std::string>& terms, std::string_view run, Side side) {
  std::vector<std::string> letters;
  for (auto rest = run; !rest.empty(); run = rest) {
    take_letter(rest);
    letters.emplace_back(run.substr(0, run.size() - rest.size()));
  }
  // Two or three characters are one word, but a sentence has words of one.
  const bool wants_single = side == Side::note || letters.size() == 1 || letters.size() > 3;
  for (std::size_t at = 0; at < letters.size(); ++at) {
    if (wants_single) terms.push_back(letters[at]);
    if (at + 1 < letters.size()) terms.push_back(letters[at] + letters[at + 1]);
  }
}

void add_dictionary_words(std::vector<std::string>& terms, std::string_view run) {
  UErrorCode status = U_ZERO_ERROR;
  thread_local const std::unique_ptr<icu::BreakIterator> breaks(icu::BreakIterator::createWordInstance("th", status));
  if (!breaks) return terms.push_back(term_of(run));
  // Folding takes the vowels "am" apart, and the dictionaries have them whole.
  const auto text = icu::UnicodeString::fromUTF8(
      replace_all(replace_all(std::string(run), "\u0E4D\u0E32", "\u0E33"), "\u0ECD\u0EB2", "\u0EB3"));
  breaks->setText(text);
  for (int start = breaks->first(), end = 0; (end = breaks->next()) != icu::BreakIterator::DONE; start = end)
    text.tempSubStringBetween(start, end).toUTF8String(terms.emplace_back());
}

}  // namespace

std::vector<std::string> terms_of(std::string_view text, Side side) {
  const auto folded = fold(text);
  std::vector<std::string> terms;
  for (std::string_view rest = folded; !rest.empty();) {
    const auto start = rest;
    const auto writing = writing_of(take_letter(rest));
    for (auto next = rest; !next.empty() && writing_of(take_letter(next)) == writing;) rest = next;
    const auto run = start.substr(0, start.size() - rest.size());
    if (writing == Writing::spaced) terms.push_back(term_of(run));
    if (writing == Writing::by_character) add_characters(terms, run, side);
    if (writing == Writing::by_dictionary) add_dictionary_words(terms, run);
  }
  return terms;
}

}  // namespace roost::memory
