#include "agent/acp/resident.hpp"

#include "agent/acp/launch.hpp"
#include "agent/acp/relay.hpp"
#include "base/digest.hpp"
#include "machine/command.hpp"
#include "project/desktop.hpp"

namespace roost::agent {
namespace {

using session::Outcome;
using session::TurnStatus;

Task<std::optional<model::Model>> model_for(const Services& services, const Harness& harness, UserId owner,
                                            session::Options options) {
  if (harness.api.empty() && options.model) fail(ErrorKind::invalid, "this agent takes no model");
  if (harness.api.empty()) co_return std::nullopt;
  std::vector<model::Api> apis;
  apis.reserve(harness.api.size());
  for (const auto& [name, settings] : harness.api) apis.push_back(parse_enum<model::Api>(name));
  co_return co_await services.models.choose(owner, options.model, apis);
}

class ResidentTurn {
 public:
  ResidentTurn(const Services& services, const std::string& name, const Harness& harness, session::Turn& turn)
      : services_(services), name_(name), harness_(harness), turn_(turn), owner_(turn.session().owner) {}

  Task<Outcome> run() {
    link_ = co_await Link::load(services_, turn_.session().id);
    profile_ = co_await services_.profiles.get(owner_);
    if (link_.turn != turn_.number()) begin();
    while (!errand().outcome) {
      if (link_.is_engaged) {
        co_await converse();
      } else if (!errand().permissions.empty()) {
        co_await race(await_forgotten_answers(), turn_.until_cancelled());
        if (turn_.is_cancelled()) link_.dialogue.conclude({TurnStatus::cancelled});
      } else {
        co_await engage();
      }
      if (!link_.process) link_.dialogue.connection = {};
      co_await link_.store(services_, turn_);
    }
    // What a finished turn wrote survives the death of its machine.
    if (auto command = process()) co_await command->sync();
    co_await follow_mode();
    if (const auto failure = co_await hidden_failure())
      co_return Outcome{.status = TurnStatus::failed, .error = failure};
    co_return verdict();
  }

 private:
  Errand& errand() { return link_.dialogue.errand; }

  std::optional<machine::Command> process() const {
    const auto machine = turn_.machine();
    if (!machine || !link_.process || machine->record().boot != link_.process->boot) return std::nullopt;
    return machine::Command(machine, link_.process->command, link_.process->boot);
  }

  /// A harness may keep its model's failure to itself, as pi does. A slash command may well have nothing to say.
  Outcome verdict() {
    const bool is_mute = !errand().has_replied && !harness_.api.empty() && !errand().wishes.prompt.starts_with('/');
    if (errand().outcome->status != TurnStatus::completed || !is_mute) return *errand().outcome;
    return {.status = TurnStatus::failed,
            .error = "the agent ended its turn without a word; its model may have failed"};
  }

  /// The gateway saw it: the last call for its work failed, and yet it spoke after that. Its titles use another model.
  Task<std::optional<std::string>> hidden_failure() {
    if (!harness_.hides_failures || errand().outcome->status != TurnStatus::completed) co_return std::nullopt;
    const auto model = co_await model_for(services_, harness_, owner_, co_await turn_.options());
    co_await services_.client.ledger().flush();
    const auto rows = co_await services_.database.read([&](store::Transaction& sql) {
      return sql.query(
          "SELECT type, fields FROM events WHERE session_id = ? AND turn = ? AND type IN ('model.error', 'usage', "
          "'output')"
          " ORDER BY seq DESC LIMIT 20",
          turn_.session().id, turn_.number());
    });
    bool has_spoken = false;
    for (const auto& row : rows) {
      const auto type = row.get<std::string>(0);
      const auto fields = row.get<Json>(1);
      if (type == "usage" && model && Peek(fields)["model"].text().starts_with(model->id_or_default())) break;
      if (type == "model.error" && has_spoken) co_return Peek(fields)["text"].text();
      has_spoken = has_spoken || type == "output";
    }
    co_return std::nullopt;
  }

  /// Once the user has let it leave their mode, as for a plan that they approve, its next process must not go back.
  Task<> follow_mode() {
    const auto& now_in = link_.dialogue.mode;
    const auto chosen = (co_await turn_.options()).mode;
    if (errand().has_left_mode && chosen == errand().wishes.mode && chosen != now_in)
      co_await services_.sessions.change(owner_, turn_.session().id, {.mode = now_in});
  }

  std::string task() const {
    return spoken_text(harness_.commands_folder.empty() ? expand_command(profile_, turn_.message()) : turn_.message());
  }

  void begin() {
    link_.turn = turn_.number();
    link_.is_engaged = false;
    errand() = {.wishes = {task()}};
  }

  /// Finds the process that takes the turn, or prepares a new one.
  Task<> engage() {
    const auto options = co_await turn_.options();
    Launch launch{name_, harness_, turn_.session(), co_await model_for(services_, harness_, owner_, options)};
    co_await race(install(), turn_.until_cancelled());
    const auto access = turn_.is_cancelled() ? std::nullopt : co_await turn_.wake_machine();
    if (!access) co_return link_.dialogue.conclude({TurnStatus::cancelled});
    const auto machine = turn_.machine();
    if (!machine) fail(ErrorKind::gone, "the machine was removed");
    if (launch.model) launch.stand_in = co_await grant(*launch.model, {machine->record().id, owner_, access->boot});
    launch.has_desktop = project::has_desktop(machine->record().outfit);

    auto& wishes = errand().wishes;
    wishes.asks_user = options.ask.value_or(false);
    wishes.mode = options.mode.value_or(wishes.asks_user ? harness_.ask_mode : harness_.mode);
    wishes.auth_method = harness_.auth_method;
    wishes.mcp_servers = mcp_servers_of(profile_, machine->environment(access->boot));

    const auto command = launch_command(launch);
    const auto setup = sha256(encode(command));
    link_.is_reused = process() && link_.process->setup == setup && link_.dialogue.connection.asking == Asking::nothing;
    if (!link_.is_reused) {
      co_await end_process();
      if (std::exchange(link_.machine, turn_.machine_id()) != turn_.machine_id()) link_.dialogue.session.clear();
      link_.process = Process{CommandId::generate(), access->boot, setup, command};
    }
    link_.is_engaged = true;
    link_.dialogue.advance();
  }

  /// A version that cannot be had does not stop a machine that has an older one.
  Task<> install() {
    const Installer::Progress tell = [this](std::string text) {
      return turn_.commit({text_event("notice", text)}, turn_.state());
    };
    std::string obstacle;
    try {
      co_return co_await services_.installer.install(owner_, name_, harness_, tell);
    } catch (const Error& error) {
      if (!turn_.machine()) throw;
      obstacle = error.what();
    }
    co_await tell("the agent stays at the version that it has, because " + obstacle);
  }

  /// Gives the stand-in for its key.
  Task<std::string> grant(const model::Model& model, machine::Origin origin) {
    co_await services_.gateway.policies().grant_model(owner_, origin.machine, model.grant());
    const auto key = services_.models.key_of(owner_, model);
    co_return key ? services_.gateway.stand_ins().stand_in(origin, key->info) : "";
  }

  /// Leaves the turn with an outcome, or without its process.
  Task<> converse() {
    Outcome failure{TurnStatus::failed};
    bool was_dead_before = false;
    try {
      const auto exit = co_await relay(services_, harness_, turn_, link_);
      if (errand().outcome) co_return;
      was_dead_before = link_.is_reused && !errand().is_heard;
      failure.limit = exit->limit;
      failure.error = explain(*exit);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::disconnected) throw;
      failure.error = error.what();
      if (error.kind() == ErrorKind::gone) {
        failure = {.status = TurnStatus::interrupted,
                   .error = fmt::format("{}. What it was doing is not run again.", error.what())};
      }
    }
    co_await end_process();
    link_.is_engaged = false;
    if (turn_.is_cancelled()) co_return link_.dialogue.conclude({TurnStatus::cancelled});
    if (errand().permissions.empty() && !was_dead_before) link_.dialogue.conclude(failure);
  }

  std::string explain(const wire::Exit& exit) const {
    if (const auto machine = turn_.machine(); machine && exit.limit) return machine->record().spec.explain(*exit.limit);
    const auto said = printable(trim(link_.process->complaints));
    return fmt::format("the agent exited with {}{}. The next message starts it again", exit.code,
                       said.empty() ? "" : ": " + said);
  }

  Task<> end_process() {
    try {
      if (auto command = process()) co_await command->terminate();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::disconnected) throw;
    }
    link_.process.reset();
    link_.dialogue.lose_process();
  }

  /// The harness forgot what it asked when its process went. The person did not, and the machine need not run for that.
  Task<> await_forgotten_answers() {
    std::map<ApprovalId, bool> answers;
    for (const auto& permission : errand().permissions) {
      const auto approval = co_await services_.approvals.until_settled(owner_, permission.approval);
      if (approval.status == approval::Status::withdrawn) fail(ErrorKind::gone, "the machine was removed");
      answers[approval.id] = approval.status == approval::Status::approved;
    }
    link_.dialogue.carry_over(answers, task());
  }

  const Services& services_;
  const std::string& name_;
  const Harness& harness_;
  session::Turn& turn_;
  UserId owner_;
  Profile profile_;
  Link link_;
};

class ResidentAgent final : public session::Agent {
 public:
  ResidentAgent(const Services& services, std::string name, Harness harness)
      : services_(services), name_(std::move(name)), harness_(std::move(harness)) {}

  Task<> check_options(UserId owner, session::Options options) override {
    if (options.ask == true && !harness_.asks)
      fail(ErrorKind::invalid, "{} never asks before it acts, so it cannot be made to", name_);
    co_await model_for(services_, harness_, owner, options);
  }

  Task<bool> equip(UserId owner, machine::Spec& machine, bool is_needed) override {
    auto wanted = harness_.volumes;
    if (!harness_.packages.empty()) wanted.push_back(Installer::volume_of(name_));
    for (const auto& volume : wanted) {
      if (std::ranges::count(machine.volumes, volume) == 0) machine.volumes.push_back(volume);
    }
    co_await services_.profiles.equip(owner, machine);
    // Otherwise its first turn installs it, and can tell of the progress.
    if (!is_needed && !services_.installer.has(harness_)) co_return false;
    co_await services_.installer.install(owner, name_, harness_, [](std::string /*text*/) -> Task<> { co_return; });
    co_return true;
  }

  Task<Outcome> run(session::Turn& turn) override {
    co_return co_await ResidentTurn(services_, name_, harness_, turn).run();
  }

 private:
  const Services& services_;
  std::string name_;
  Harness harness_;
};

}  // namespace

std::unique_ptr<session::Agent> make_resident_agent(const Services& services, std::string name, Harness harness) {
  return std::make_unique<ResidentAgent>(services, std::move(name), std::move(harness));
}

}  // namespace roost::agent
