#include "project/images/dockerfile.hpp"

#include "base/json.hpp"

namespace roost::project {
namespace {

constexpr std::string_view blanks = " \t";
constexpr std::string_view name_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

class Expander {
 public:
  Expander(const Instruction& instruction, std::string_view word, const Variables& variables)
      : instruction_(instruction), rest_(word), variables_(variables) {}

  /// Up to `closer`, or with none to the end.
  std::string until(char closer, int depth = 0) {
    if (depth > 20) instruction_.refuse("its variables are nested too deep");
    std::string text;
    while (!rest_.empty()) {
      const char next = take();
      if (next == closer) return text;
      text += closer == '\'' ? std::string(1, next) : meaning_of(next, closer == '"', depth);
      if (text.size() > 100'000) instruction_.refuse("a value is longer than 100,000 bytes");
    }
    if (closer != '\0') instruction_.refuse(fmt::format("a closing {} is missing", closer));
    return text;
  }

 private:
  char take() {
    const char next = rest_.front();
    rest_.remove_prefix(1);
    return next;
  }

  bool skip(char wanted) { return rest_.starts_with(wanted) && take() == wanted; }

  std::string meaning_of(char next, bool is_quoted, int depth) {
    if (next == '$') return variable(depth);
    if (!is_quoted && (next == '"' || next == '\'')) return until(next, depth + 1);
    if (next == '\\' && !rest_.empty() && (!is_quoted || rest_.find_first_of("\"$\\") == 0)) return {take()};
    return {next};
  }

  std::string variable(int depth) {
    const bool is_braced = skip('{');
    const std::string name(rest_.substr(0, rest_.find_first_not_of(name_letters)));
    rest_.remove_prefix(name.size());
    if (name.empty() && !is_braced) return "$";
    const auto found = variables_.find(name);
    auto value = found != variables_.end() ? found->second : "";
    if (!is_braced || (!name.empty() && skip('}'))) return value;

    const bool is_set = skip(':') ? !value.empty() : found != variables_.end();
    const bool is_default = skip('-');
    if (name.empty() || (!is_default && !skip('+')))
      instruction_.refuse("a variable is written $NAME, ${NAME}, ${NAME:-default} or ${NAME:+other}");
    const auto other = until('}', depth + 1);
    if (is_default) return is_set ? value : other;
    return is_set ? other : "";
  }

  const Instruction& instruction_;
  std::string_view rest_;
  const Variables& variables_;
};

std::string take_word(std::string_view& text) {
  std::size_t end = 0;
  for (char closer = 0; end < text.size() && (closer != 0 || blanks.find(text[end]) == std::string::npos); ++end) {
    const char next = text[end];
    if (next == '\\' && closer != '\'' && end + 1 < text.size()) {
      ++end;
    } else if (next == closer) {
      closer = 0;
    } else if (closer == 0 && (next == '"' || next == '\'')) {
      closer = next;
    }
  }
  std::string word(text.substr(0, end));
  text = trim(text.substr(end));
  return word;
}

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) words.push_back(take_word(text));
  return words;
}

/// As in Docker, what only looks like JSON is a command for the shell.
std::optional<std::vector<std::string>> as_list(std::string_view text) {
  try {
    return text.starts_with('[') ? std::optional(decode<std::vector<std::string>>(text)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

Verb verb_of(const Instruction& instruction, const std::string& word) {
  const std::map<std::string, Verb> verbs{{"from", Verb::from}, {"run", Verb::run},   {"copy", Verb::copy},
                                          {"env", Verb::env},   {"user", Verb::user}, {"workdir", Verb::workdir},
                                          {"arg", Verb::arg}};
  const auto name = to_lower(word);
  if (const auto found = verbs.find(name); found != verbs.end()) return found->second;
  const char* advice =
      name == "cmd" || name == "entrypoint" ? "; for a command that runs at each start there is --start" : "";
  instruction.refuse(fmt::format("{} is not supported, only FROM, RUN, COPY, ENV, USER, WORKDIR and ARG{}",
                                 printable(word, 40), advice));
}

/// The ARGs that Docker sets by itself.
Variables platform_arguments() {
  Variables values;
  for (const std::string side : {"BUILD", "TARGET"}) {
    values.insert({{side + "PLATFORM", "linux/amd64"}, {side + "OS", "linux"}, {side + "ARCH", "amd64"}});
  }
  return values;
}

void take_flags(Instruction& instruction, std::string_view& rest) {
  while (rest.starts_with("--")) {
    const auto flag = take_word(rest);
    const auto name = flag.substr(0, flag.find('='));
    const bool is_known =
        (instruction.verb == Verb::copy && (name == "--chown" || name == "--chmod")) ||
        (instruction.verb == Verb::from && instruction.expand(flag, platform_arguments()) == "--platform=linux/amd64");
    if (!is_known) instruction.refuse(fmt::format("{} is not supported", printable(flag, 60)));
    if (flag.size() <= name.size() + 1) instruction.refuse(fmt::format("{0} is written {0}=VALUE", name));
    instruction.flags[name] = flag.substr(name.size() + 1);
  }
}

bool opens_here_document(const std::string& word) {
  const auto label = word.find_first_not_of("-\"'", 2);
  return word.starts_with("<<") && label != std::string::npos &&
         std::isalpha(static_cast<unsigned char>(word[label])) != 0;
}

std::vector<std::string> arguments_of(const Instruction& instruction, std::string_view rest) {
  auto words = words_in(rest);
  const auto verb = instruction.verb;
  if (verb == Verb::run || verb == Verb::copy) {
    if (const auto list = as_list(rest)) return *list;
    if (std::ranges::any_of(words, opens_here_document)) instruction.refuse("here-documents are not supported");
  }
  if (words.empty()) return words;
  if (verb == Verb::run) return {"/bin/sh", "-c", std::string(rest)};
  if (verb == Verb::workdir) return {std::string(rest)};
  if (verb == Verb::env && words.size() > 1 && words[0].find('=') == std::string::npos)
    return {fmt::format("{}={}", words[0], trim(rest.substr(words[0].size())))};
  if (verb == Verb::from && words.size() == 3 && to_lower(words[1]) == "as") words.resize(1);
  return words;
}

void check_arguments(const Instruction& instruction) {
  const auto& words = instruction.words;
  const auto verb = instruction.verb;
  if (words.empty()) instruction.refuse("it needs an argument");
  if (verb == Verb::run) return;
  if (verb == Verb::copy && words.size() < 2) instruction.refuse("COPY needs a source and a destination");
  if ((verb == Verb::from || verb == Verb::user) && words.size() > 1) instruction.refuse("it takes one argument");
  for (const auto& word : words) {
    instruction.expand(word, {});
    const bool lacks_value = verb == Verb::env && word.find('=') == std::string::npos;
    if ((verb == Verb::env || verb == Verb::arg) && (word.starts_with('=') || lacks_value))
      instruction.refuse(fmt::format("'{}' is not NAME=VALUE", printable(word, 60)));
  }
}

Instruction parse_instruction(int line, std::string_view text) {
  Instruction instruction{line, std::string(trim(text))};
  if (!is_utf8(text) || text.find('\0') != std::string::npos) instruction.refuse("it is not text in UTF-8");
  auto rest = trim(text);
  instruction.verb = verb_of(instruction, take_word(rest));
  take_flags(instruction, rest);
  instruction.words = arguments_of(instruction, rest);
  check_arguments(instruction);
  return instruction;
}

std::vector<Instruction> parse_lines(std::string_view rest) {
  std::vector<Instruction> instructions;
  std::string pending;
  for (int number = 1, first = 1; !rest.empty() || !pending.empty(); ++number) {
    const auto line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    const auto bare = trim(line);
    if (number < 3 && replace_all(to_lower(bare), " ", "") == "#escape=`")
      Instruction{number}.refuse("only a backslash can be the escape character");
    if (pending.empty()) first = number;
    const bool counts = !bare.empty() && !bare.starts_with('#');
    if (counts) pending += bare.ends_with('\\') ? line.substr(0, line.rfind('\\')) : line;
    if (!rest.empty() && (!counts || bare.ends_with('\\'))) continue;
    if (!trim(pending).empty()) instructions.push_back(parse_instruction(first, pending));
    pending.clear();
  }
  return instructions;
}

}  // namespace

void Instruction::refuse(std::string_view why) const {
  fail(ErrorKind::invalid, "line {} of the Dockerfile: {}", line, why);
}

std::string Instruction::expand(std::string_view word, const Variables& variables) const {
  return Expander(*this, word, variables).until('\0');
}

Dockerfile Dockerfile::parse(std::string_view text) {
  Dockerfile file;
  for (auto& instruction : parse_lines(as_plain_lines(text))) {
    const bool has_base = file.from.line > 0;
    if (instruction.verb == Verb::from) {
      if (has_base) instruction.refuse("a second FROM is not supported; build each stage as an image of its own");
      file.from = std::move(instruction);
      continue;
    }
    if (!has_base && instruction.verb != Verb::arg) instruction.refuse("only ARG may come before FROM");
    (has_base ? file.steps : file.preamble).push_back(std::move(instruction));
  }
  if (file.from.line == 0) fail(ErrorKind::invalid, "the Dockerfile has no FROM");
  return file;
}

Variables Dockerfile::globals(const Variables& arguments) const {
  auto values = platform_arguments();
  for (const auto& arg : preamble) declare(arg, arguments, {}, Variables(values), values);
  return values;
}

std::string Dockerfile::base(const Variables& arguments) const {
  return from.expand(from.words.at(0), globals(arguments));
}

bool Dockerfile::copies() const {
  return std::ranges::count(steps, Verb::copy, &Instruction::verb) > 0;
}

void declare(const Instruction& arg, const Variables& given, const Variables& inherited, const Variables& visible,
             Variables& scope) {
  for (const auto& word : arg.words) {
    const auto name = word.substr(0, word.find('='));
    if (given.contains(name)) {
      scope[name] = given.at(name);
    } else if (name != word) {
      scope[name] = arg.expand(word.substr(name.size() + 1), visible);
    } else if (inherited.contains(name)) {
      scope[name] = inherited.at(name);
    }
  }
}

std::string as_plain_lines(std::string_view text) {
  return replace_all(std::string(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0)), "\r\n", "\n");
}

}  // namespace roost::project
