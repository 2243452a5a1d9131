#include "agent/hosted/hosted.hpp"

#include <set>

#include "agent/hosted/compaction.hpp"
#include "agent/hosted/memory_tools.hpp"
#include "agent/hosted/screen_tools.hpp"
#include "agent/hosted/toolbox.hpp"
#include "base/digest.hpp"

namespace roost::agent {
namespace {

using model::PartKind;
using session::Outcome;
using session::TurnStatus;

constexpr int most_steps = 500;
constexpr Bytes largest_inline_text{100'000};

constexpr const char* introduction =
    "You are an agent who does tasks for the user, with the tools that you are given. Answer a plain question without "
    "them. Check your work before you say that it is done, and say so if it is not. Be brief.\n";

constexpr const char* cut_short = "[Your reply reached your limit of output, and was cut. Take smaller steps.]";

Task<model::Model> model_for(const Services& services, const Persona& persona, UserId owner, session::Options options) {
  using enum model::Api;
  return services.models.choose(std::move(owner), options.model ? options.model : persona.model,
                                {anthropic, openai, gemini});
}

/// Some servers give no ids, or the same one at each step; and another API may refuse their letters, and so a name's.
void tidy_calls(model::Message& reply, const std::vector<model::Message>& earlier) {
  const auto is_odd = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) == 0 && letter != '_' && letter != '-';
  };
  std::set<std::string> taken;
  for (const auto& message : earlier) {
    for (const auto& part : message.parts) taken.insert(part.id);
  }
  for (auto& part : reply.parts) {
    if (part.kind != PartKind::call) continue;
    if (part.id.empty() || part.id.size() > 40 || std::ranges::any_of(part.id, is_odd) || !taken.insert(part.id).second)
      part.id = "call_" + random_name(16);
    part.name = part.name.empty() ? "unnamed" : part.name.substr(0, 64);
    std::ranges::replace_if(part.name, is_odd, '_');
  }
}

class HostedTurn {
 public:
  HostedTurn(const Services& services, const Persona& persona, session::Turn& turn)
      : services_(services), persona_(persona), turn_(turn), session_(turn.session()) {}

  Task<Outcome> run() {
    co_await journal_.load(services_.database);
    profile_ = co_await services_.profiles.get(session_.owner);
    co_await toolbox_.load(persona_, profile_);
    if (turn_.state().is_null()) co_await begin();
    discard_output("the server restarted in the middle of the reply");

    auto& outcome = journal_.standing.outcome;
    try {
      if (!turn_.is_cancelled()) co_await race(work(), turn_.until_cancelled());
    } catch (const Error& error) {
      outcome = {.status = TurnStatus::failed, .error = error.what()};
    }
    if (!outcome) outcome = {TurnStatus::cancelled};
    discard_output("the turn ended in the middle of the reply");
    co_await toolbox_.close(ActionStatus::cancelled);
    co_await journal_.flush();
    crash_point("step.answered");
    co_await sync_machine();
    co_return *outcome;
  }

 private:
  bool only_compacts() const { return trim(turn_.message().text) == "/compact"; }

  Task<> begin() {
    co_await toolbox_.close(ActionStatus::interrupted);
    if (only_compacts()) co_return;
    model::Message message{model::Role::user, {{.text = request_text()}}};
    for (const auto& file : turn_.message().files) {
      if (file.media_type.starts_with("image/") || file.media_type == "application/pdf")
        message.parts.push_back(file_part(file));
      if (file.media_type != "text/plain" || file.size > largest_inline_text) continue;
      const auto text = co_await services_.sessions.attachments().read(session_.id, file.id);
      message.parts.push_back({.text = fmt::format("[The contents of {}]\n{}", file.name, text)});
    }
    std::ranges::move(co_await recall(services_, session_, journal_.messages), std::back_inserter(message.parts));
    // Here and not in the instructions, which must stay the same for the cache to hold.
    message.parts.push_back({.text = fmt::format("[Sent at {}Z]", to_string(now()).substr(0, 16))});
    journal_.messages.push_back(std::move(message));
  }

  std::string request_text() const { return spoken_text(expand_command(profile_, turn_.message())); }

  Task<> work() {
    auto& standing = journal_.standing;
    while (!standing.outcome) {
      if (only_compacts()) {
        if (!journal_.messages.empty()) co_await compact(co_await current_model());
        standing.outcome = Outcome();
      } else if (const auto call = toolbox_.next_call()) {
        if (co_await toolbox_.run(*call)) standing.outcome = Outcome();
      } else if (standing.steps >= most_steps) {
        fail(ErrorKind::busy, "the turn has taken {} steps, which is the most; a message makes it go on", most_steps);
      } else {
        co_await step();
      }
    }
  }

  Task<model::Model> current_model() {
    co_return co_await model_for(services_, persona_, session_.owner, co_await turn_.options());
  }

  Task<> step() {
    const auto model = co_await current_model();
    const auto instructions =
        join({introduction + briefing(session_), persona_.instructions, profile_.instructions}, "\n");
    forget_old_screenshots(journal_);
    model::Prompt prompt{std::string(trim(instructions)), toolbox_.describe(), journal_.messages};
    bool is_too_large = is_nearly_full(prompt, model);
    // It takes the conversation's place only if it helps: the refusal may have had another cause.
    std::optional<std::vector<model::Message>> plain;
    for (bool may_compact = journal_.messages.size() > 1;;) {
      if (is_too_large && std::exchange(may_compact, false)) {
        co_await compact(model);
        plain.reset();
      }
      co_await load_files();
      prompt.messages = plain ? *plain : journal_.messages;
      try {
        auto reply = co_await ask(model, prompt);
        if (plain) journal_.replace(std::move(*plain));
        co_return take(std::move(reply));
      } catch (const Error& error) {
        is_too_large = error.kind() == ErrorKind::too_large;
        if (is_too_large && may_compact) continue;
        if (plain || (!is_too_large && error.kind() != ErrorKind::invalid)) throw;
        plain = made_plain(journal_.messages);
        if (!plain) throw;
      }
      journal_.entries.emplace_back(
          text_event("notice", "trying again, without the conversation's images, PDFs and thoughts"));
    }
  }

  Task<> load_files() {
    for (auto& message : journal_.messages) {
      for (auto& part : message.parts) {
        if (part.kind != PartKind::file || !part.base64.empty()) continue;
        part.base64 = to_base64(co_await services_.sessions.attachments().read(session_.id, FileId::parse(part.id)));
      }
    }
  }

  /// What is logged reaches the disk while the model works: to ask it twice, after a crash, harms nothing.
  template <class T>
  Task<T> while_logging(Task<T> asking) {
    std::optional<T> result;
    const auto wait = [&]() -> Task<> { result.emplace(co_await std::move(asking)); };
    const auto keep_flushing = [&]() -> Task<> {
      while (true) {
        co_await journal_.flush();
        while (journal_.entries.empty()) co_await has_entries_.wait();
        // Or a reply would cost a flush of the disk for each word.
        co_await sleep_for(30ms);
      }
    };
    co_await race(wait(), keep_flushing());
    co_return std::move(result).value();
  }

  Task<model::Reply> ask(const model::Model& model, const model::Prompt& prompt) {
    const auto on_piece = [this](PartKind kind, std::string_view piece) {
      (kind == PartKind::text ? add_reply_piece : add_thought_piece)(journal_.entries, piece);
      if (kind == PartKind::text) journal_.standing.has_loose_output = true;
      has_entries_.notify();
    };
    const model::Progress progress{on_piece, std::bind_front(&HostedTurn::note_failure, this)};
    co_return co_await while_logging(services_.client.ask(payer_, model, prompt, progress));
  }

  void note_failure(const model::Failure& failure, std::optional<Duration> delay) {
    discard_output(failure.text);
    const JsonObject fields{
        {"status", to_json(failure.status)}, {"text", to_json(failure.text)}, {"retry_in", to_json(delay)}};
    journal_.entries.emplace_back(session::NewEvent{"model.error", fields});
    has_entries_.notify();
  }

  void discard_output(std::string_view reason) {
    if (std::exchange(journal_.standing.has_loose_output, false))
      journal_.entries.emplace_back(text_event("output.discarded", reason));
  }

  void take(model::Reply reply) {
    auto& standing = journal_.standing;
    journal_.also(services_.client.ledger().hand_over(session_.id));
    ++standing.steps;
    standing.has_loose_output = false;
    if (reply.stop == model::Stop::refusal)
      std::erase_if(reply.message.parts, [](const auto& part) { return part.kind == PartKind::call; });
    tidy_calls(reply.message, journal_.messages);
    std::string text;
    for (const auto& part : reply.message.parts) text += part.kind == PartKind::text ? part.text : "";
    if (!trim(text).empty()) journal_.entries.emplace_back(assistant_message(text));
    journal_.messages.push_back(std::move(reply.message));
    if (toolbox_.next_call()) {
      // Or it would see only that its arguments were invalid, and write as much again.
      if (reply.stop == model::Stop::length) journal_.messages.push_back({model::Role::user, {{.text = cut_short}}});
      return;
    }

    standing.outcome = Outcome();
    if (reply.stop == model::Stop::refusal)
      standing.outcome = {.status = TurnStatus::failed, .error = "the model refused"};
    if (reply.stop == model::Stop::length)
      journal_.entries.emplace_back(text_event("notice", "the reply reached the model's limit of output"));
  }

  Task<> compact(const model::Model& model) {
    const model::Progress progress{[](PartKind /*kind*/, std::string_view /*piece*/) {},
                                   std::bind_front(&HostedTurn::note_failure, this)};
    const auto summary =
        co_await while_logging(summarize(services_.client, payer_, model, journal_.messages, progress));
    model::Message message{model::Role::user, {{.text = "[A summary of the conversation so far]\n" + summary}}};
    // A request that the model has not seen yet stays whole, with its files.
    const auto& last = journal_.messages.back();
    if (journal_.standing.steps == 0 && !only_compacts()) {
      message.parts.insert(message.parts.end(), last.parts.begin(), last.parts.end());
    } else if (!only_compacts()) {
      message.parts.push_back(
          {.text = "[Go on with the user's latest request, which was]\n" + clip(request_text(), model.context / 2)});
    }
    journal_.replace({std::move(message)});
    journal_.entries.emplace_back(text_event("compaction", summary));
  }

  /// What a finished turn wrote survives the death of its machine. A paused one's disk is whole already.
  Task<> sync_machine() {
    const auto machine = turn_.machine();
    try {
      if (machine && machine->record().state == machine::State::running) {
        const auto access = co_await machine->use();
        co_await access.guest->call(wire::Sync{});
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the log tells of a machine's end
    }
  }

  const Services& services_;
  const Persona& persona_;
  session::Turn& turn_;
  const session::Facts& session_;
  usage::Payer payer_{session_.owner, std::nullopt, session_.id};
  Profile profile_;
  Journal journal_{turn_};
  Toolbox toolbox_{services_, turn_, journal_};
  Condition has_entries_;
};

class HostedAgent final : public session::Agent {
 public:
  HostedAgent(const Services& services, Persona persona) : services_(services), persona_(std::move(persona)) {}

  Task<> check_options(UserId owner, session::Options options) override {
    if (options.mode) fail(ErrorKind::invalid, "only a harness has modes");
    co_await model_for(services_, persona_, owner, options);
  }

  Task<bool> equip(UserId owner, machine::Spec& machine, bool is_needed) override {
    if (persona_.image && machine.image == machine::Spec().image) machine.image = *persona_.image;
    machine.disposable = machine.disposable || persona_.disposable;
    co_await services_.profiles.equip(owner, machine);
    co_return is_needed;
  }

  Task<Outcome> run(session::Turn& turn) override { co_return co_await HostedTurn(services_, persona_, turn).run(); }

 private:
  const Services& services_;
  Persona persona_;
};

}  // namespace

std::unique_ptr<session::Agent> make_hosted_agent(const Services& services, Persona persona) {
  return std::make_unique<HostedAgent>(services, std::move(persona));
}

}  // namespace roost::agent
