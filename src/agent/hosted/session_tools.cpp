// The tools that need no machine of this session's.

#include "agent/hosted/tool.hpp"

namespace roost::agent {
namespace {

std::optional<std::string> given(Peek value) {
  return value.text().empty() ? std::nullopt : std::optional(value.text());
}

Task<Result> ask_user(const Use& use) {
  Result result{.text = "The user answers in one of their next messages.", .ends_turn = true};
  const auto ask = [&]() -> Task<> {
    const auto question = use.input["question"].text();
    const auto answer =
        co_await use.ask({.kind = "question",
                          .subject = use.action.call,
                          .text = printable(question, 4000),
                          .details = JsonObject{{"options", bounded(use.input["options"].json(), largest_field)}}});
    const bool is_yes = answer.status == approval::Status::approved;
    result = {answer.answer ? "The user answered: " + *answer.answer
              : is_yes      ? "The user said yes."
                            : "The user said no."};
  };
  // A person may well answer with a message, which would otherwise wait behind this turn for ever.
  co_await race(ask(), use.turn.until_user_writes());
  co_return result;
}

Task<Result> notify(const Use& use) {
  use.journal.entries.emplace_back(text_event("notification", clip(use.input["text"].text(), 4000)));
  co_return Result{"Sent."};
}

Task<Result> schedule(const Use& use) {
  const auto& session = use.turn.session();
  auto& schedules = use.services.schedules;
  const auto action = given(use.input["action"]).value_or("add");
  if (action == "add") {
    session::ScheduleRequest request{session.id, use.input["text"].text(), given(use.input["cron"]),
                                     given(use.input["time_zone"]), given(use.input["at"])};
    if (const auto delay = given(use.input["delay"])) request.delay = parse_duration(*delay);
    co_return Result{encode(co_await schedules.add(session.owner, use.id<ScheduleId>("d_"), request))};
  }
  const auto own = co_await schedules.list(session.owner, session.id);
  if (action == "list") co_return Result{encode(own)};
  if (action != "remove") fail(ErrorKind::invalid, "action must be add, list or remove");
  const auto id = ScheduleId::parse(use.input["id"].text());
  if (std::ranges::count(own, id, &session::Schedule::id) == 0)
    fail(ErrorKind::not_found, "this session has no schedule {}", id);
  co_await schedules.remove(session.owner, id);
  co_return Result{"Removed."};
}

struct Subtask {
  SessionId session;
  session::Seq told = 0;  ///< Its last approval that the parent's log has mentioned.
};
BOOST_DESCRIBE_STRUCT(Subtask, (), (session, told))

/// The user follows the parent, which would otherwise seem to hang.
Task<> tell_of_approval(const Use& use, session::Seq seq, Peek request) {
  auto subtask = from_json<Subtask>(use.progress());
  if (std::exchange(subtask.told, seq) >= seq) co_return;
  use.progress() = to_json(subtask);
  use.journal.entries.emplace_back(
      text_event("notice", fmt::format("the sub-task asks: {} Answer with `roost attach {}`, or `roost approve {}`",
                                       request["text"].text(), subtask.session, request["approval"].text())));
  co_await use.journal.flush();
}

/// Gives the last thing that its agent said. A question that the user answers with a message takes it a further turn.
Task<Result> await_subtask(const Use& use, SessionId child) {
  auto& log = use.services.log;
  const auto watch = log.watch(child);
  std::string said;
  std::optional<std::int64_t> last_turn;
  for (session::Seq after = 0;;) {
    const auto version = watch->version;
    const auto page = co_await log.read(child, {.after = after, .limit = 500});
    for (const auto& event : page.events) {
      const Peek fields(event.json);
      after = event.seq;
      if (fields["type"] == "message" && fields["role"] == "assistant") said = fields["text"].text();
      if (fields["type"] == "approval.requested") co_await tell_of_approval(use, event.seq, fields);
      if (fields["type"] == "message" && fields["role"] == "user") last_turn = fields["turn"].integer();
      if (!(fields["type"] == "turn.finished")) continue;
      if (fields["status"] == "completed" && fields["turn"].integer() < last_turn) continue;
      if (fields["status"] == "completed") co_return Result{said};
      co_return Result{
          fmt::format("The sub-task ended as {}. {}\n{}", fields["status"].text(), fields["error"].text(), said),
          ActionStatus::failed};
    }
    while (!page.has_more && watch->version == version) co_await watch->changed.wait();
  }
}

Task<Result> subtask(const Use& use) {
  const auto& session = use.turn.session();
  auto& sessions = use.services.sessions;
  const auto task = use.input["task"].text();
  if (trim(task).empty()) fail(ErrorKind::invalid, "task is empty");
  if (use.progress().is_null()) {
    const auto child = co_await sessions.create_child(session, co_await use.turn.options(), "subtask " + use.key());
    use.progress() = to_json(Subtask{child.id});
    use.journal.entries.emplace_back(text_event("notice", fmt::format("the sub-task is the session {}", child.id)));
    co_await use.journal.flush();
  }
  const auto child = from_json<Subtask>(use.progress()).session;
  co_await sessions.post(session.owner, child, {task}, "task");
  co_return co_await await_subtask(use, child);
}

Task<> cancel_subtask(const Use& use) {
  if (!use.progress().is_null())
    co_await use.services.sessions.cancel(use.turn.session().owner, from_json<Subtask>(use.progress()).session);
}

}  // namespace

std::vector<Tool> session_tools(const session::Facts& session) {
  std::vector<Tool> tools{{"ask_user",
                           "other",
                           "Asks the user a question, and waits for the answer, which may take days.",
                           {{"question", "string", "Whole in itself", true}, {"options", "array", "Likely answers"}},
                           ask_user,
                           true},
                          {"notify",
                           "other",
                           "Tells the user something now, without waiting.",
                           {{"text", "string", "A sentence or two", true}},
                           notify,
                           true},
                          {"schedule",
                           "other",
                           "Has a message sent to you later, once or regularly; or lists or removes such schedules.",
                           {{"action", "string", "add, which is the default, list or remove"},
                            {"text", "string", "The message that you will get"},
                            {"cron", "string", "Five fields, like 0 9 * * 1-5"},
                            {"at", "string", "Or one time, like 2030-01-05 09:00"},
                            {"delay", "string", "Or a time from now, like 30m or 2d"},
                            {"time_zone", "string", "Like Europe/Paris; UTC by default"},
                            {"id", "string", "The one to remove"}},
                           schedule}};
  if (session.parent) return tools;
  tools.push_back({.name = "subtask",
                   .kind = "other",
                   .description =
                       "Hands a task to another agent like you, in a fresh machine of its own, and gives its last "
                       "message. It sees neither this conversation nor your files.",
                   .parameters = {{"task", "string", "All that it needs to know", true}},
                   .run = subtask,
                   .abandon = cancel_subtask});
  return tools;
}

Tool skill_tool(std::map<std::string, Skill> skills) {
  std::string description =
      "Gives the instructions for a kind of task. Read the one that fits before you begin. There are:";
  for (const auto& [name, skill] : skills) description += fmt::format("\n- {}: {}", name, skill.description);
  const auto run = [skills = std::move(skills)](const Use& use) -> Task<Result> {
    const auto found = skills.find(use.input["name"].text());
    if (found == skills.end()) fail(ErrorKind::not_found, "there is no such skill");
    co_return Result{
        fmt::format("[Its files are in {}/skills/{}]\n{}", profile_folder, found->first, found->second.text)};
  };
  return {"skill", "read", description, {{"name", "string", "The skill", true}}, run, true};
}

}  // namespace roost::agent
