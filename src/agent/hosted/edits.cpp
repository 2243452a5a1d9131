#include "agent/hosted/edits.hpp"

namespace roost::agent {

bool is_changed_already(const Use& use, const std::string& hash) {
  if (use.progress().is_null()) return false;
  const auto change = from_json<Change>(use.progress());
  if (hash != change.before && hash != change.after)
    fail(ErrorKind::gone, "the server restarted, and something else has changed the file");
  return hash == change.after;
}

std::string page_of(std::string_view text, Peek input) {
  const auto first = std::max<std::int64_t>(1, input["offset"].integer().value_or(1));
  const auto limit = std::max<std::int64_t>(1, input["limit"].integer().value_or(2000));
  std::string shown;
  for (std::int64_t number = 1; !text.empty(); ++number) {
    const auto line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    if (number < first) continue;
    const auto piece = clip(line, largest_result / 2);
    if (number - first >= limit || shown.size() + piece.size() > largest_result - 100)
      return shown + fmt::format("[More follows, from offset {}]", number);
    shown += piece;
  }
  return shown;
}

std::string edited_text(const std::string& text, Peek input) {
  auto old_text = input["old_text"].text();
  auto new_text = input["new_text"].text();
  if (old_text.empty()) fail(ErrorKind::invalid, "old_text is empty");
  // A model rarely notices Windows's line ends.
  if (text.find(old_text) == std::string::npos && text.find("\r\n") != std::string::npos) {
    for (auto* piece : {&old_text, &new_text}) *piece = replace_all(replace_all(*piece, "\r\n", "\n"), "\n", "\r\n");
  }
  const auto at = text.find(old_text);
  if (at == std::string::npos)
    fail(ErrorKind::invalid, "old_text is not in the file; read it, and copy the text exactly");
  if (!input["all"].is_true() && text.find(old_text, at + 1) != std::string::npos) {
    fail(ErrorKind::invalid, "old_text is in the file more than once; give more of what is around it, or set all");
  }
  const auto places = (text.size() - replace_all(text, old_text, "").size()) / old_text.size();
  if (places * new_text.size() > static_cast<std::size_t>(session::largest_attachment.count))
    fail(ErrorKind::too_large, "the file would grow by over 32M");
  return replace_all(text, old_text, new_text);
}

Diff diff_of(Peek input, const char* old_field, const char* new_field) {
  Diff diff{printable(input["path"].text()), std::nullopt, clip(input[new_field].text(), largest_field)};
  if (input[old_field]) diff.old_text = clip(input[old_field].text(), largest_field);
  return diff;
}

}  // namespace roost::agent
