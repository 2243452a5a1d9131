#include "cli/approval_view.hpp"

#include <algorithm>
#include <span>

#include "cli/client.hpp"
#include "cli/diff_view.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

/// Each line of the agent's stands behind a bar, so that none can pass for Roost's own.
std::string quoted(std::string_view line, const Palette& paint) {
  return fmt::format("{} {}\n", paint(Style::yellow, "│"), line);
}

std::string show_value(const std::string& name, const Json& value, const Palette& paint) {
  const auto text = revealed(value.is_string() ? std::string(value.get_string()) : json_text(value));
  const auto label = paint(Style::dim, printable(revealed(name), std::string::npos) + ":");
  const auto lines = lines_of(text);
  if (lines.size() == 1) return quoted(fmt::format("{} {}", label, lines[0]), paint);
  auto shown = quoted(label, paint);
  for (const auto line : lines) shown += quoted(fmt::format("  {}", line), paint);
  return shown;
}

/// Only under the names that editing tools use, since an agent could hide a command among a diff's unchanged lines.
bool is_shown_by(std::span<const Json> changes, std::string_view name, const Json& value) {
  const auto* part = name == "content" || name == "new_text" || name == "new_string" ? "new_text"
                     : name == "old_text" || name == "old_string"                    ? "old_text"
                     : name == "path" || name == "file_path"                         ? "path"
                                                                                     : nullptr;
  return part != nullptr && value.is_string() &&
         std::ranges::any_of(changes, [&](const Json& change) { return field(change, part) == value; });
}

}  // namespace

std::string show_approval(const Json& approval, const Palette& paint) {
  const auto text = revealed(text_in(approval, "text"));
  std::string shown;
  for (const auto line : lines_of(text)) {
    shown += shown.empty() ? paint(Style::yellow, "? ") + paint(Style::bold, line) + "\n" : quoted(line, paint);
  }
  return shown + show_details(approval, paint);
}

std::string show_details(const Json& approval, const Palette& paint) {
  const auto& details = field(approval, "details");
  const auto& input = field(details, "input");
  const auto changes = items_in(details, "diffs");
  std::string shown;
  if (input.is_object()) {
    for (const auto& one : input.get_object()) {
      if (!is_shown_by(changes, one.key(), one.value())) shown += show_value(one.key(), one.value(), paint);
    }
  } else if (!input.is_null()) {
    shown += show_value("input", input, paint);
  }
  for (const auto& change : changes) {
    for (const auto& line : show_change(change, paint)) shown += quoted(line, paint);
  }
  int number = 0;
  for (const auto& option : texts_in(details, "options")) {
    shown += quoted(fmt::format("{}. {}", ++number, printable(revealed(option), std::string::npos)), paint);
  }
  return shown;
}

std::string how_to_answer(const Json& approval) {
  const auto scopes = texts_in(approval, "scopes");
  const auto options = text_in(approval, "kind") == "question" ? " --answer TEXT"
                       : scopes.size() > 1                     ? fmt::format(" [--scope {}]", join(scopes, "|"))
                                                               : "";
  return printable(fmt::format("Answer with `{0} approve {1}{2}` or `{0} deny {1}`", own_name(),
                               text_in(approval, "approval"), options));
}

Task<std::vector<Json>> open_approvals(std::string session) {
  const auto all = co_await list_all("/approvals");
  std::vector<Json> found;
  for (auto one : items_in(all, "items")) {
    if (text_in(one, "session") != session) continue;
    const auto id = text_in(one, "id");
    one.as_object()["approval"] = id;
    one.as_object()["type"] = "approval.requested";
    found.insert(found.begin(), std::move(one));
  }
  co_return found;
}

}  // namespace roost::cli
