#include "cli/narration.hpp"

#include <algorithm>
#include <utility>

#include "cli/approval_view.hpp"
#include "cli/diff_view.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

constexpr std::size_t result_lines = 4;
constexpr std::size_t change_lines = 40;

std::string one_line(std::string_view text, std::size_t limit = 160) {
  return harmless(printable(trim(text), limit));
}

/// Programs colour their output, and pictures of those escapes would only be noise.
std::string without_colours(std::string text) {
  for (auto at = text.find("\x1b["); at != std::string::npos; at = text.find("\x1b[", at)) {
    const auto end = text.find_first_not_of("0123456789;", at + 2);
    text.erase(at, end != std::string::npos && text[end] == 'm' ? end + 1 - at : 1);
  }
  return text;
}

std::string title_of(const Json& call) {
  const auto title = text_in(call, "title");
  return one_line(title.empty() ? text_in(call, "name") : title);
}

std::string more_lines(std::size_t count, const Palette& paint) {
  return paint(Style::dim, fmt::format("  … {} more line{}", count, count == 1 ? "" : "s")) + "\n";
}

std::string show_result(std::string_view output, const Palette& paint) {
  const auto lines = lines_of(trim(output));
  std::string shown;
  for (std::size_t at = 0; at < std::min(lines.size(), result_lines); ++at) {
    const auto line = without_colours(std::string(lines[at].substr(0, 1000)));
    shown += "  " + paint(Style::dim, harmless(printable(line, 160))) + "\n";
  }
  return lines.size() > result_lines ? shown + more_lines(lines.size() - result_lines, paint) : shown;
}

std::string show_changes(const Json& call, const Palette& paint) {
  std::string shown;
  for (const auto& change : items_in(call, "diffs")) {
    const auto lines = show_change(change, paint);
    for (std::size_t at = 0; at < std::min(lines.size(), change_lines); ++at) shown += "  " + lines[at] + "\n";
    if (lines.size() > change_lines) shown += more_lines(lines.size() - change_lines, paint);
  }
  return shown;
}

std::int64_t tokens_in(const Json& usage, std::string_view name) {
  return std::min<std::int64_t>(count_in(usage, name).value_or(0), 1'000'000'000'000);
}

}  // namespace

std::vector<Narration::Piece> Narration::tell(const Json& event) {
  static const std::map<std::string, void (Narration::*)(const Json&)> handlers{
      {"message", &Narration::on_message},
      {"turn.started", &Narration::on_turn_started},
      {"turn.finished", &Narration::on_turn_finished},
      {"output", &Narration::on_output},
      {"output.discarded", &Narration::on_output_discarded},
      {"thought", &Narration::on_thought},
      {"plan", &Narration::on_plan},
      {"tool.started", &Narration::on_tool_started},
      {"tool.updated", &Narration::on_tool_updated},
      {"tool.finished", &Narration::on_tool_finished},
      {"approval.requested", &Narration::on_approval_requested},
      {"approval.resolved", &Narration::on_approval_resolved},
      {"usage", &Narration::on_usage},
      {"model.error", &Narration::on_model_error},
      {"compaction", &Narration::on_compaction},
      {"notification", &Narration::on_notification},
      {"file", &Narration::on_file},
      {"mode", &Narration::on_mode},
      {"session.changed", &Narration::on_session_changed},
      {"machine.state", &Narration::on_machine_state},
      {"notice", &Narration::on_notice},
      {"memory.conflict", &Narration::on_notice},
      {"memory.refused", &Narration::on_notice},
      {"output.cut", &Narration::on_notice},
      {"machine.limit", &Narration::on_notice},
      {"machine.recovered", &Narration::on_notice},
      {"budget.warning", &Narration::on_notice},
      {"budget.held", &Narration::on_notice},
      {"egress.refused", &Narration::on_notice},
  };
  const auto type = text_in(event, "type");
  const auto turn = count_in(event, "turn");
  track_turns(type, event);
  // Another turn's approval holds ours up, so it is shown.
  if (options_.only_turn && turn && turn != options_.only_turn && !type.starts_with("approval.")) return {};
  if (const auto found = handlers.find(type); found != handlers.end()) (this->*found->second)(event);
  return std::exchange(pieces_, {});
}

std::vector<Narration::Piece> Narration::interject(std::string lines) {
  aside(std::move(lines));
  return std::exchange(pieces_, {});
}

std::vector<std::string> Narration::queued() const {
  std::vector<std::string> texts;
  for (const auto& [turn, message] : open_turns_) {
    if (turn > last_finished_ + 1 && !options_.only_turn) texts.push_back(one_line(text_in(message, "text")));
  }
  return texts;
}

void Narration::track_turns(const std::string& type, const Json& event) {
  const auto turn = count_in(event, "turn").value_or(0);
  if (turn <= last_finished_) return;
  if (type == "message" && text_in(event, "role") != "assistant") open_turns_.emplace(turn, event);
  if (type != "turn.finished") return;
  open_turns_.erase(turn);
  last_finished_ = turn;
}

void Narration::on_message(const Json& event) {
  const auto role = text_in(event, "role");
  if (role == "assistant") {
    if (!has_streamed_) reply(text_in(event, "text"));
    end_reply();
  } else if (role == "system") {
    on_notice(event);
  }
}

/// The message is shown here, since it may have waited in the queue behind other output.
void Narration::on_turn_started(const Json& event) {
  const auto found = open_turns_.find(count_in(event, "turn").value_or(0));
  if (options_.only_turn || found == open_turns_.end() || text_in(found->second, "role") != "user") return;
  const auto& message = found->second;
  const auto text = harmless(text_in(message, "text"));
  std::string shown = last_finished_ > 0 ? "\n" : "";
  for (const auto line : lines_of(text)) shown += options_.paint(Style::bold, fmt::format("> {}", line)) + "\n";
  aside(shown);
  if (const auto source = text_in(message, "source"); !source.empty()) remark(Style::dim, "  from " + source);
  for (const auto& file : items_in(message, "files")) remark(Style::dim, "  with " + one_line(text_in(file, "name")));
}

void Narration::on_turn_finished(const Json& event) {
  end_reply();
  end_thought();
  titles_.clear();
  const auto status = text_in(event, "status");
  const auto error = text_in(event, "error");
  completed_ = status == "completed";
  if (!completed_ || !error.empty())
    remark(status == "cancelled" ? Style::yellow : Style::red,
           "roost: " + status + (error.empty() ? "" : ": " + error));
  if (const auto spent = std::exchange(spending_, std::nullopt)) {
    remark(Style::dim, fmt::format("{} tokens in{}, {} out · {}", with_commas(spent->input),
                                   spent->cached > 0 ? fmt::format(" ({} cached)", with_commas(spent->cached)) : "",
                                   with_commas(spent->output), describe_cost(spent->cost, spent->has_unpriced)));
  }
}

void Narration::on_output(const Json& event) {
  if (text_in(event, "stream") == "stderr") return remark(Style::dim, text_in(event, "text"));
  has_streamed_ = true;
  reply(text_in(event, "text"));
}

void Narration::on_output_discarded(const Json& event) {
  end_reply();
  remark(Style::yellow, "roost: that reply was cut short, and starts again: " + text_in(event, "text"));
}

void Narration::on_thought(const Json& event) {
  const auto text = harmless(text_in(event, "text"));
  if (text.empty()) return;
  if (!in_thought_line_) aside("");
  pieces_.push_back({false, options_.paint(Style::dim, text)});
  in_thought_line_ = !text.ends_with('\n');
}

void Narration::on_plan(const Json& event) {
  std::string shown;
  for (const auto& entry : items_in(event, "entries")) {
    const auto status = text_in(entry, "status");
    const auto [mark, style] = status == "completed"     ? std::pair('x', Style::dim)
                               : status == "in_progress" ? std::pair('>', Style::cyan)
                                                         : std::pair(' ', Style::plain);
    shown += options_.paint(style, fmt::format("  [{}] {}", mark, one_line(text_in(entry, "text")))) + "\n";
  }
  if (std::exchange(plan_, shown) != shown && !shown.empty()) aside(options_.paint(Style::cyan, "Plan") + "\n" + shown);
}

void Narration::on_tool_started(const Json& event) {
  const auto id = text_in(event, "call");
  titles_[id] = title_of(event);
  aside(options_.paint(Style::cyan, "• " + titles_[id]) + "\n");
  last_call_ = id;
}

void Narration::on_tool_updated(const Json& event) {
  const auto title = title_of(event);
  if (!title.empty() && title != titles_[text_in(event, "call")]) on_tool_started(event);
}

void Narration::on_tool_finished(const Json& event) {
  const auto id = text_in(event, "call");
  on_tool_updated(event);
  // Calls overlap, and a result must stand under its own.
  if (id != last_call_) aside(options_.paint(Style::cyan, "• " + titles_[id]) + "\n");
  const auto status = text_in(event, "status");
  const auto changes = status == "completed" ? show_changes(event, options_.paint) : "";
  if (status != "completed") remark(Style::red, "  " + one_line(status));
  aside(changes.empty() ? show_result(text_in(event, "output"), options_.paint) : changes);
  titles_.erase(id);
  last_call_.clear();
}

void Narration::on_approval_requested(const Json& event) {
  if (!options_.asks_inline) aside(show_approval(event, options_.paint) + harmless(how_to_answer(event)) + "\n");
}

void Narration::on_approval_resolved(const Json& event) {
  const auto answer = text_in(event, "answer");
  const auto scope = text_in(event, "scope");
  const auto verdict = !answer.empty()
                           ? fmt::format("answered \"{}\"", one_line(answer))
                           : text_in(event, "status") + (scope.empty() || scope == "once" ? "" : ", " + scope);
  remark(Style::dim, fmt::format("  {}: {}", verdict, one_line(text_in(event, "text"))));
}

void Narration::on_usage(const Json& event) {
  if (!spending_) spending_ = Spending();
  auto& spent = *spending_;
  spent.input += tokens_in(event, "input") + tokens_in(event, "cache_read") + tokens_in(event, "cache_write");
  spent.cached += tokens_in(event, "cache_read");
  spent.output += tokens_in(event, "output");
  if (const auto cost = number_in(event, "cost")) {
    spent.cost = spent.cost.value_or(0) + *cost;
  } else {
    spent.has_unpriced = true;
  }
}

void Narration::on_model_error(const Json& event) {
  const auto status = count_in(event, "status");
  const auto wait = number_in(event, "retry_in");
  remark(Style::yellow, fmt::format("roost: model error{}: {}{}", status ? fmt::format(" {}", *status) : "",
                                    one_line(text_in(event, "text"), 500),
                                    wait ? fmt::format(" (trying again in {:.1f}s)", *wait) : ""));
}

void Narration::on_compaction(const Json& /*event*/) {
  remark(Style::dim, "roost: the conversation so far was compacted into a summary");
}

void Narration::on_notification(const Json& event) {
  remark(Style::yellow, "Notification: " + text_in(event, "text"));
}

void Narration::on_file(const Json& event) {
  remark(Style::green, fmt::format("File {} ({}): {} download {} {}", one_line(text_in(event, "name")),
                                   to_string(Bytes{count_in(event, "size").value_or(0)}), own_name(), options_.session,
                                   one_line(text_in(event, "id"))));
}

void Narration::on_mode(const Json& event) {
  const auto before = std::exchange(mode_, one_line(text_in(event, "mode")));
  if (!before.empty() && before != mode_) remark(Style::dim, "roost: the mode is now " + mode_);
}

void Narration::on_session_changed(const Json& event) {
  std::vector<std::string> settings;
  for (const std::string name : {"model", "mode"}) {
    if (const auto value = text_in(event, name); !value.empty()) settings.push_back(name + " " + one_line(value));
  }
  if (field(event, "ask") == true) settings.emplace_back("asking for everything");
  remark(Style::dim, "roost: the session now has " + (settings.empty() ? "the defaults" : join(settings, ", ")));
}

/// Pausing is routine: it happens whenever the agent waits.
void Narration::on_machine_state(const Json& event) {
  const auto state = text_in(event, "state");
  if (state != "running" && state != "paused")
    remark(Style::dim, fmt::format("roost: the machine is {}: {}", state, text_in(event, "reason")));
}

void Narration::on_notice(const Json& event) {
  const auto text = text_in(event, "text");
  remark(Style::yellow, text.starts_with("roost: ") ? text : "roost: " + text);
}

void Narration::reply(std::string_view text) {
  auto safe = harmless(text);
  if (safe.empty()) return;
  end_thought();
  last_call_.clear();
  in_reply_line_ = !safe.ends_with('\n');
  pieces_.push_back({true, std::move(safe)});
}

void Narration::end_reply() {
  has_streamed_ = false;
  if (std::exchange(in_reply_line_, false)) pieces_.push_back({true, "\n"});
}

void Narration::end_thought() {
  if (std::exchange(in_thought_line_, false)) pieces_.push_back({false, "\n"});
}

void Narration::aside(std::string lines) {
  end_thought();
  if (options_.shares_screen && std::exchange(in_reply_line_, false)) pieces_.push_back({true, "\n"});
  if (!lines.empty()) pieces_.push_back({false, std::move(lines)});
}

void Narration::remark(Style style, std::string_view text) {
  const auto safe = harmless(text);
  std::string shown;
  for (const auto line : lines_of(safe)) shown += (shown.empty() ? "" : "  ") + options_.paint(style, line) + "\n";
  aside(std::move(shown));
}

}  // namespace roost::cli
