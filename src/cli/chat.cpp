#include "cli/chat.hpp"

#include <unistd.h>

#include <csignal>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "cli/approval_prompt.hpp"
#include "cli/approval_view.hpp"
#include "cli/changes.hpp"
#include "cli/client.hpp"
#include "cli/diff_view.hpp"
#include "cli/fields.hpp"
#include "cli/files.hpp"
#include "cli/line_editor.hpp"
#include "cli/narration.hpp"
#include "cli/output.hpp"
#include "cli/screen.hpp"
#include "cli/transcript.hpp"
#include "server/home.hpp"

namespace roost::cli {
namespace {

constexpr std::string_view help = R"(/cancel        end the turn in progress
/model [NAME]  change the model, or list the models
/diff          show the changes in /workspace
/attach FILE   send a file with your next message
/help          show this
/quit          detach, as Ctrl-C and Ctrl-D do; the agent goes on
Any other slash command goes to the agent. A message sent while it works waits its turn.
Enter sends, Alt-Enter starts a new line, and Up recalls earlier messages.
)";

class Chat {
 public:
  explicit Chat(ChatOptions options)
      : options_(std::move(options)),
        path_("/sessions/" + http::escape(options_.session)),
        narration_({options_.session, options_.only_turn, paint_, true, true}),
        is_live_(options_.live_from <= options_.after) {}

  /// Gives the turn's exit code, or nothing if the user left.
  Task<std::optional<int>> run() {
    if (options_.only_turn) {
      for (const auto& approval : co_await open_approvals(options_.session)) approvals_.open(approval);
    }
    refresh();
    co_await race(race(follow(), work_through_outbox()), race(read_keys(), watch_signals()));
    for (const auto& request : outbox_) note(Style::red, "roost: this may not have been sent: " + request.line);
    co_return exit_code_;
  }

 private:
  /// What a typed line asks of the server. It is tried again if the server goes away.
  struct Request {
    std::string line;
    std::function<Task<>()> send;
  };

  Task<> follow() {
    Reconnection reconnection([this](bool is_connected) {
      is_connected_ = is_connected;
      refresh();
    });
    const auto take = [this](const Json& event) -> Task<bool> {
      take_event(event);
      co_return !options_.only_turn || !narration_.is_over();
    };
    co_await follow_events(path_, options_.after, take, reconnection);
    exit_code_ = narration_.exit_code();
    outbox_.clear();
  }

  void take_event(const Json& event) {
    const auto type = text_in(event, "type");
    if (type == "approval.requested") approvals_.open(event);
    if (type == "approval.resolved") withdraw_prompt(text_in(event, "approval"));
    if (type == "commands") agent_commands_ = event;
    if (type == "message" && !is_live_ && text_in(event, "role") == "user" && text_in(event, "source").empty())
      editor_.remember(harmless(text_in(event, "text")));
    show(narration_.tell(event));
    is_live_ = is_live_ || count_in(event, "seq") >= options_.live_from;
    if (is_live_ || screen_.unwritten() > 64 << 10) refresh();
  }

  void withdraw_prompt(const std::string& id) {
    // A yes that was typed for this one must not go to the next.
    const bool was_asked = text_in(approvals_.current(), "approval") == id;
    if (was_asked && (options_.only_turn || approvals_.interpret(trim(editor_.text())))) {
      if (const auto typed = editor_.take(); !typed.empty()) editor_.remember(typed);
    }
    approvals_.close(id);
  }

  Task<> read_keys() {
    FdStream input(open_standard_input());
    KeyReader keys;
    std::string buffer(16 << 10, '\0');
    while (!is_leaving_) {
      const auto size = co_await input.read(buffer);
      is_leaving_ = size == 0;
      keys.add({buffer.data(), size});
      for (auto key = keys.next(); key && !is_leaving_; key = keys.next()) press(*key);
      refresh();
    }
    co_await race(until_all_is_sent(), sleep_for(2s));
  }

  void press(const Key& key) {
    using enum Key::Name;
    if (key.name == interrupt || (key.name == erase_or_end && editor_.text().empty())) {
      is_leaving_ = true;
    } else if (key.name == suspend) {
      screen_.suspend();
    } else if (key.name == clear_screen) {
      screen_.clear();
    } else if (key.name == enter) {
      submit(std::string(trim(editor_.take())));
    } else if (takes_input()) {
      editor_.press(key);
    }
  }

  Task<> watch_signals() {
    while (co_await signals_.next() == SIGWINCH) refresh();
  }

  bool takes_input() const { return !options_.only_turn || !approvals_.current().is_null(); }

  void submit(const std::string& line) {
    if (line.empty() || run_command(line)) return;
    if (const auto answer = approvals_.interpret(line)) {
      const auto approval = approvals_.current();
      approvals_.close(text_in(approval, "approval"));
      return enqueue(line, [=, this] { return send_answer(approval, *answer); });
    }
    if (!approvals_.current().is_null() && (options_.only_turn || line.size() == 1))
      return note(Style::yellow, "Answer with " + approvals_.legend());
    editor_.remember(line);
    enqueue(line, [this, line, key = random_name(26)] { return send_message(line, key); });
  }

  /// False if it is not one of ours.
  bool run_command(const std::string& line) {
    const auto name = line.substr(0, line.find_first_of(" \t\n"));
    const std::string argument(trim(std::string_view(line).substr(name.size())));
    if (name == "/quit") {
      is_leaving_ = true;
    } else if (name == "/help") {
      show_help();
    } else if (name == "/cancel") {
      enqueue(line, [this] { return cancel(); });
    } else if (name == "/model") {
      enqueue(line, [=, this] { return choose_model(argument); });
    } else if (name == "/diff") {
      enqueue(line, [this] { return show_diff(); });
    } else if (name == "/attach") {
      enqueue(line, [=, this] { return attach(argument); });
    } else {
      return false;
    }
    editor_.remember(line);
    return true;
  }

  void enqueue(std::string line, std::function<Task<>()> send) {
    outbox_.push_back({std::move(line), std::move(send)});
    outbox_changed_.notify();
  }

  /// Apart from the keys, so that typing and leaving work while the server is slow or away.
  Task<> work_through_outbox() {
    Reconnection reconnection([](bool /*is_connected*/) {});
    reconnection.connected();
    while (true) {
      while (outbox_.empty()) co_await outbox_changed_.wait();
      try {
        co_await reconnection.persist(outbox_.front().send);
      } catch (const Error& error) {
        note(Style::red, fmt::format("roost: {}", error.what()));
      }
      if (!outbox_.empty()) outbox_.pop_front();
      outbox_changed_.notify();
      refresh();
    }
  }

  Task<> until_all_is_sent() {
    while (!outbox_.empty()) co_await outbox_changed_.wait();
  }

  Task<> send_message(std::string text, std::string key) {
    co_await post_with_key(path_ + "/messages", message_body(text, attached_), key);
    attached_.clear();
  }

  Task<> send_answer(Json approval, ApprovalPrompt::Answer answer) {
    try {
      co_await call("POST", answer.path, answer.body);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::conflict && error.kind() != ErrorKind::disconnected) approvals_.open(approval);
      throw;
    }
  }

  Task<> cancel() {
    if (!count_in(co_await call("POST", path_ + "/cancel"), "turn")) note(Style::dim, "No turn is in progress.");
  }

  Task<> choose_model(std::string name) {
    if (!name.empty()) {
      co_await call("PATCH", path_, JsonObject{{"model", name}});
      co_return;
    }
    const auto chosen = text_in(co_await call("GET", path_), "model");
    const auto models = co_await list_all("/models");
    for (const auto& model : items_in(models, "items")) {
      const bool is_used = chosen.empty() ? field(model, "is_default") == true : text_in(model, "name") == chosen;
      note(Style::plain, (is_used ? "* " : "  ") + text_in(model, "name"));
    }
  }

  Task<> show_diff() {
    const auto patch = co_await fetch_diff(path_);
    show(narration_.interject(patch.empty() ? "No changes.\n" : show_patch(patch, paint_)));
  }

  Task<> attach(std::string name) {
    if (name.empty()) fail(ErrorKind::invalid, "/attach takes the path of a file");
    // As a shell would have read it: a terminal quotes a file that is dropped on it.
    if (name.size() > 2 && (name.front() == '\'' || name.front() == '"') && name.back() == name.front())
      name = name.substr(1, name.size() - 2);
    if (name.starts_with("~/")) name.replace(0, 1, server::environment("HOME").value_or("~"));
    const auto file = read_attachment(name);
    attached_.push_back(co_await upload_attachment(path_, file));
    note(Style::dim, file.name + " goes with your next message.");
  }

  void show_help() {
    show(narration_.interject(std::string(help)));
    for (const auto& command : items_in(agent_commands_, "commands")) {
      note(Style::dim,
           printable(fmt::format("/{:13} {}", text_in(command, "name"), text_in(command, "description")), 100));
    }
  }

  void show(const std::vector<Narration::Piece>& pieces) {
    for (const auto& piece : pieces) screen_.add(piece.text);
  }

  void note(Style style, std::string_view text) { show(narration_.interject(paint_(style, harmless(text)) + "\n")); }

  std::string status() const {
    if (!is_connected_) return paint_(Style::red, "reconnecting to the server…");
    if (!approvals_.current().is_null()) {
      const auto more = approvals_.waiting() > 0 ? fmt::format(" · {} more after this", approvals_.waiting()) : "";
      return paint_(Style::yellow, "waiting for you · " + approvals_.legend() + more);
    }
    const bool is_working = options_.only_turn || narration_.open_turns() > 0;
    return paint_(Style::dim, fmt::format("{} · {}{} · {}", is_working ? "working" : "idle", printable(options_.agent),
                                          attached_.empty() ? "" : fmt::format(" · {} attached", attached_.size()),
                                          options_.only_turn ? "Ctrl-C detaches" : "/help"));
  }

  void refresh() {
    if (!is_live_) return screen_.draw({});
    if (approvals_.advance()) show(narration_.interject(show_approval(approvals_.current(), paint_)));
    Screen::Footer footer;
    for (const auto& text : narration_.queued()) footer.notes.push_back(paint_(Style::dim, "queued: " + text));
    footer.notes.push_back(status());
    if (takes_input()) {
      footer.prompt = paint_(Style::bold, approvals_.current().is_null() ? "> " : approvals_.choices() + "> ");
      footer.input = editor_.text();
      footer.cursor = editor_.cursor();
    }
    screen_.draw(footer);
  }

  ChatOptions options_;
  std::string path_;
  Palette paint_{STDOUT_FILENO};
  SignalWatcher signals_{{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH}};  ///< Outlives the screen's raw mode.
  Screen screen_;
  Narration narration_;
  LineEditor editor_;
  ApprovalPrompt approvals_;

  std::deque<Request> outbox_;
  Condition outbox_changed_;
  std::vector<std::string> attached_;
  Json agent_commands_;

  bool is_live_;
  bool is_connected_ = true;
  bool is_leaving_ = false;
  std::optional<int> exit_code_;
};

}  // namespace

Task<int> chat(ChatOptions options) {
  std::optional<int> code;
  {
    Chat conversation(options);
    code = co_await conversation.run();
  }
  if (code) co_return *code;
  say(fmt::format("Detached; the session goes on. To come back: {} attach {}", own_name(), options.session));
  co_return options.only_turn ? 128 + SIGINT : 0;
}

}  // namespace roost::cli
