#include "cli/transcript.hpp"

#include <unistd.h>

#include "base/digest.hpp"
#include "cli/approval_view.hpp"
#include "cli/client.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"
#include "http/sse.hpp"

namespace roost::cli {
namespace {

using session::TurnStatus;

/// The fields that a transcript uses, of all event types.
struct Fields {
  std::string text;
  std::string data;
  std::string stream;
  std::string state;
  std::string reason;
  std::string role;
  std::string approval;
  std::string status;
};
BOOST_DESCRIBE_STRUCT(Fields, (), (text, data, stream, state, reason, role, approval, status))

Fields fields_of(const Json& event) {
  Fields fields;
  for_each_field<Fields>([&](std::string_view name, auto member) { fields.*member = text_in(event, name); });
  return fields;
}

}  // namespace

Task<> follow_events(std::string session_path, session::Seq after, std::function<Task<bool>(const Json&)> take,
                     Reconnection reconnection) {
  const auto attempt = [&]() -> Task<> {
    http::ClientRequest get{.target = session_path + "/events"};
    get.headers.add("Accept", "text/event-stream");
    get.headers.add("Last-Event-ID", std::to_string(after));
    const auto response = co_await request(std::move(get));
    reconnection.connected();

    http::LineReader reader(*response);
    while (const auto data = co_await reader.next_event()) {
      const auto event = parse_json(*data);
      after = from_json<session::Seq>(event.at("seq"));
      if (!co_await take(event)) co_return;
    }
    fail(ErrorKind::disconnected, "the server ended the stream");
  };
  co_await reconnection.persist(attempt);
}

Task<bool> Transcript::show(const Json& event) {
  const auto head = from_json<session::EventHead>(event);
  if (options_.only_turn && head.turn && head.turn != options_.only_turn) co_return true;

  if (head.type == "message" && head.turn && text_in(event, "role") == "user")
    open_turns_.emplace(*head.turn, text_in(event, "text"));
  if (head.type == "turn.started" && head.turn) open_turns_.emplace(*head.turn, "");
  if (head.type == "turn.finished") {
    outcome_ = from_json<session::Outcome>(event);
    open_turns_.erase(head.turn.value_or(0));
  }
  if (options_.as_json) {
    co_await pass_on(false, harmless_json(json_text(event)) + "\n");
  } else {
    co_await render(head, event);
  }
  co_return !open_turns_.empty();
}

Task<> Transcript::render(const session::EventHead& head, const Json& event) {
  const auto fields = fields_of(event);
  if (head.type == "output") {
    const auto bytes = fields.data.empty() ? fields.text : from_base64(fields.data);
    const bool is_error = fields.stream == "stderr";
    if (!bytes.empty() && (is_error || ::isatty(STDOUT_FILENO) == 1)) at_line_start_ = bytes.ends_with('\n');
    co_await pass_on(is_error, bytes);
  } else if (head.type == "turn.started" && !options_.only_turn) {
    // Here and not at the message, which may have waited in the queue behind other output.
    remark("$ " + open_turns_[head.turn.value_or(0)]);
  } else if (head.type == "notice" || head.type.starts_with("memory.") || head.type == "output.cut" ||
             head.type == "machine.limit" || head.type == "machine.recovered" || head.type.starts_with("budget.") ||
             fields.role == "system") {
    remark("roost: " + fields.text);
  } else if (head.type == "egress.refused") {
    remark(fields.text);
  } else if (head.type == "approval.requested") {
    remark(fmt::format("roost: {} {}", fields.text, how_to_answer(event)));
    co_await pass_on(true, show_details(event, Palette(STDERR_FILENO)));
  } else if (head.type == "approval.resolved") {
    remark(fmt::format("roost: approval {} was {}", fields.approval, fields.status));
  } else if (head.type == "machine.state" && fields.state != "running" && (head.turn || fields.state != "paused")) {
    remark(fmt::format("roost: the machine is {}: {}", fields.state, fields.reason));
  } else if (head.type == "turn.finished" && outcome_.error) {
    remark(
        fmt::format("roost: {}{}", outcome_.status == TurnStatus::interrupted ? "interrupted: " : "", *outcome_.error));
  } else if (head.type == "turn.finished" && outcome_.status == TurnStatus::cancelled) {
    remark("roost: cancelled");
  } else if (head.type == "turn.finished" && outcome_.status == TurnStatus::failed && !options_.only_turn) {
    remark(fmt::format("roost: exit code {}", outcome_.exit_code.value_or(1)));
  }
}

void Transcript::remark(std::string_view text) {
  auto lines = split(text.substr(0, 4000), '\n');
  for (auto& line : lines) line = printable(line);
  say((std::exchange(at_line_start_, true) ? "" : "\n") + join(lines, "\n  "));
}

int Transcript::exit_code() const {
  if (outcome_.status == TurnStatus::completed) return 0;
  const int code = outcome_.exit_code.value_or(1);
  return code > 0 && code < 256 ? code : 1;
}

}  // namespace roost::cli
