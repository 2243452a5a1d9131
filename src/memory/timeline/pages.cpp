#include "memory/timeline/pages.hpp"

#include "base/digest.hpp"
#include "memory/leaks.hpp"

namespace roost::memory::timeline {
namespace {

constexpr std::size_t longest_raw_text = 4000;
constexpr std::size_t longest_message = 256 << 10;
constexpr std::string_view sources_heading = "## Sources";

/// Secrets go before anything is cut, or half of one would stay.
std::string cleaned(std::string_view text, const Secrets& secrets) {
  auto plain = replace_all(to_utf8(without_leaks(std::string(text), secrets)), "\r\n", "\n");
  std::ranges::replace(plain, '\r', '\n');
  std::erase_if(plain, [](unsigned char letter) { return letter < ' ' && letter != '\n' && letter != '\t'; });
  return without_leaks(plain, secrets);
}

std::string fenced(std::string_view text, std::size_t limit, const Secrets& secrets) {
  const auto inside = clip(trim(cleaned(text, secrets)), limit);
  if (inside.empty()) return "";
  std::size_t longest = 2;
  std::size_t run = 0;
  for (const char letter : inside) longest = std::max(longest, run = letter == '`' ? run + 1 : 0);
  return fmt::format("\n{0}text\n{1}\n{0}\n", std::string(longest + 1, '`'), inside);
}

std::string sources_text(const std::vector<std::string>& paths) {
  std::string text = paths.empty() ? "" : fmt::format("\n{}\n\n", sources_heading);
  for (const auto& path : paths) text += "- " + link_to(path) + "\n";
  return text;
}

std::string_view take_line(std::string_view& text) {
  const auto line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return trim(line);
}

void take_front_matter(std::string_view& text, Contents& contents) {
  auto rest = text;
  if (take_line(rest) != "---") return;
  while (!rest.empty()) {
    const auto line = take_line(rest);
    contents.is_pruned |= line == "pruned: true";
    contents.is_by_model |= line == "by: model";
    if (line.starts_with("- timeline/")) contents.aliases.push_back(std::string(line.substr(2)) + ".md");
    if (line != "---") continue;
    text = rest;
    return;
  }
}

std::string take_fenced(std::string_view& text, std::string_view opening) {
  const auto fence = opening.substr(0, opening.find_first_not_of('`'));
  std::string inside;
  while (!text.empty()) {
    const auto line = take_line(text);
    if (line == fence) break;
    inside.append(line).push_back('\n');
  }
  return std::string(trim(inside));
}

}  // namespace

void DatedMessage::validate() const {
  if (source.empty() || source.size() > 32 || source.starts_with('-') ||
      source.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos)
    fail(ErrorKind::invalid, "source must be a short name in lower case, like mail or chat");
  if (id.empty()) fail(ErrorKind::invalid, "it needs an id, by which a repeat is known");
  if (time < Time() || time >= std::chrono::sys_days(std::chrono::year(2200) / 1 / 1))
    fail(ErrorKind::invalid, "its time must be between 1970 and 2199");
  if (trim(text).empty() && trim(subject).empty()) fail(ErrorKind::invalid, "it needs a text or a subject");
}

std::string DatedMessage::key() const {
  return sha256(source + "\n" + id).substr(0, 32);
}

std::string as_line(std::string_view text, std::size_t limit, const Secrets& secrets) {
  auto plain = cleaned(text, secrets);
  std::ranges::replace_if(plain, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
  std::string line;
  for (const char letter : join(split(plain, ' '), " ")) {
    const char last = line.empty() ? ' ' : line.back();
    if ((last == '[' && letter == '[') || (last == ']' && letter == '(') || (last == '<' && letter == '!')) line += ' ';
    line += letter;
  }
  return printable(line.substr(std::min(line.find_first_not_of("#`~ "), line.size())), limit);
}

std::string link_to(std::string_view path) {
  return fmt::format("[[{}]]", path.substr(0, path.size() - 3));
}

Page page_of(const FinishedTurn& turn, const std::string& zone, const Secrets& secrets) {
  const auto name = fmt::format("{}-{}", turn.session, turn.number);
  const auto agent = as_line(turn.agent, 60, secrets);
  return {fmt::format("timeline/raw/{}-{}.md", stamp_of(local_time(turn.time, zone)), name),
          fmt::format("---\nid: {}\ntype: turn\ndate: {}\n---\n\nFrom {} to {}:\n{}\nThe turn {}{}\n{}", name,
                      local_text(turn.time, zone), as_line(turn.asker, 60, secrets), agent,
                      fenced(turn.message, longest_raw_text, secrets), as_line(turn.status, 300, secrets),
                      turn.reply.empty() ? "." : ":", fenced(turn.reply, longest_raw_text, secrets))};
}

std::vector<Page> pages_of(const DatedMessage& message, const std::string& zone, const Secrets& secrets) {
  const auto name = fmt::format("{}-{}", message.source, message.key().substr(0, 16));
  const auto part = [&](const char* before, const std::string& text) {
    return text.empty() ? "" : before + as_line(text, 1000, secrets);
  };
  const auto head = [&](const std::string& id, const char* type) {
    return fmt::format("---\nid: {}\ntype: {}\ndate: {}\n---\n\nBy {}{}{}{}\n", id, type,
                       local_text(message.time, zone), message.source, part(" from ", message.from),
                       part(" to ", join(message.to, ", ")),
                       message.subject.empty() ? ":" : part(": ", message.subject));
  };
  const auto path = fmt::format("comms/{}/{}-{}.md", message.source, stamp_of(local_time(message.time, zone)), name);
  return {{path, head(name, "message") + fenced(message.text, longest_message, secrets)},
          {raw_path_of(path),
           head("raw-" + name, "raw") + fenced(message.text, longest_raw_text, secrets) + sources_text({path})}};
}

std::string raw_path_of(const std::string& path) {
  return "timeline/raw" + path.substr(path.find('/', std::string_view("comms/").size()));
}

Contents read_page(std::string_view bytes) {
  Contents contents;
  const auto whole = to_utf8(bytes);
  std::string_view text = whole;
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  take_front_matter(text, contents);
  for (bool is_first = true; !text.empty();) {
    const auto line = take_line(text);
    if (line.empty() || line == sources_heading) continue;
    if (std::exchange(is_first, false) && line.starts_with("# ")) continue;
    if (line.starts_with("```")) {
      contents.passages.push_back(take_fenced(text, line));
    } else if (line.starts_with("- [[") && line.find("]]") == line.size() - 2) {
      contents.sources.push_back(std::string(line.substr(4, line.size() - 6)) + ".md");
    } else {
      contents.passages.emplace_back(line.substr(line.starts_with("- ") ? 2 : 0));
    }
  }
  return contents;
}

std::string summary_text(const Period& period, const Contents& contents) {
  auto text =
      fmt::format("---\nid: {0}-{1}\ntype: {0}\ndate: {2}\nby: {3}\n", to_string(period.level), period.name(),
                  Period::around(period.start, Level::daily).name(), contents.is_by_model ? "model" : "extraction");
  if (contents.is_pruned) text += "pruned: true\n";
  if (!contents.aliases.empty()) text += "aliases:\n";
  for (const auto& path : contents.aliases) text += fmt::format("  - {}\n", path.substr(0, path.size() - 3));
  text += fmt::format("---\n\n# {}\n\n", period.name());
  for (const auto& line : contents.passages) text += "- " + line + "\n";
  return text + sources_text(contents.sources);
}

}  // namespace roost::memory::timeline
