#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json.hpp"
#include "cli/terminal_text.hpp"

namespace roost::cli {

/// Turns the events of a model's session into text for a person. It does no I/O, and its text is safe for a terminal.
class Narration {
 public:
  struct Options {
    std::string session;
    std::optional<std::int64_t> only_turn;
    Palette paint;
    bool shares_screen = false;  ///< The reply and the rest appear together, so neither may cut into the other's line.
    bool asks_inline = false;    ///< The caller shows the approvals that are open.
  };

  struct Piece {
    bool is_reply = false;
    std::string text;
  };

  explicit Narration(Options options) : options_(std::move(options)) {}

  std::vector<Piece> tell(const Json& event);

  /// Whole lines of the caller's own, which must be safe already.
  std::vector<Piece> interject(std::string lines);

  /// How many messages await the end of their turn.
  std::size_t open_turns() const { return open_turns_.size(); }

  /// One line for each message that waits behind the turn in progress.
  std::vector<std::string> queued() const;

  /// Whether `only_turn` has ended, or without one, whether every turn has.
  bool is_over() const { return options_.only_turn ? last_finished_ >= *options_.only_turn : open_turns_.empty(); }
  int exit_code() const { return completed_ ? 0 : 1; }

 private:
  struct Spending {
    std::int64_t input = 0;
    std::int64_t cached = 0;
    std::int64_t output = 0;
    std::optional<double> cost;
    bool has_unpriced = false;
  };

  void track_turns(const std::string& type, const Json& event);

  void on_message(const Json& event);
  void on_turn_started(const Json& event);
  void on_turn_finished(const Json& event);
  void on_output(const Json& event);
  void on_output_discarded(const Json& event);
  void on_thought(const Json& event);
  void on_plan(const Json& event);
  void on_tool_started(const Json& event);
  void on_tool_updated(const Json& event);
  void on_tool_finished(const Json& event);
  void on_approval_requested(const Json& event);
  void on_approval_resolved(const Json& event);
  void on_usage(const Json& event);
  void on_model_error(const Json& event);
  void on_compaction(const Json& event);
  void on_notification(const Json& event);
  void on_file(const Json& event);
  void on_mode(const Json& event);
  void on_session_changed(const Json& event);
  void on_machine_state(const Json& event);
  void on_notice(const Json& event);

  void reply(std::string_view text);
  void end_reply();
  void end_thought();
  void aside(std::string lines);
  void remark(Style style, std::string_view text);

  Options options_;
  std::vector<Piece> pieces_;
  std::map<std::int64_t, Json> open_turns_;  ///< With the message that began each.
  std::int64_t last_finished_ = 0;
  bool completed_ = true;

  std::map<std::string, std::string> titles_;  ///< Of the tool calls in progress.
  std::string last_call_;
  std::string plan_;
  std::string mode_;
  std::optional<Spending> spending_;

  bool has_streamed_ = false;  ///< Since the last whole message.
  bool in_reply_line_ = false;
  bool in_thought_line_ = false;
};

}  // namespace roost::cli
