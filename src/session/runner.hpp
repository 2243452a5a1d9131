#pragma once

#include "gateway/gateway.hpp"
#include "machine/machines.hpp"
#include "memory/memory.hpp"
#include "session/agent.hpp"
#include "usage/budgets.hpp"

namespace roost::project {
class GitHub;
class Projects;
}  // namespace roost::project

namespace roost::session {

/// What all sessions share.
struct Services {
  store::Database& database;
  EventLog& log;
  machine::Machines& machines;
  gateway::Gateway& gateway;
  approval::Approvals& approvals;
  usage::Ledger& ledger;
  usage::Budgets& budgets;
  const Attachments& attachments;
  Agents& agents;
  const memory::Memory& memory;
  project::Projects& projects;
  project::GitHub& github;
  Bytes output_quota;

  void insert_machine(store::Transaction& sql, machine::Record machine, const Grants& grants) const;
};

/// For a database that was restored from a backup. What was open in it may have been done since, so each such turn ends
/// as `interrupted`.
void disown_open_turns(store::Transaction& sql);

/// Hands one session's messages to its agent: each once, in order.
class Runner final : private Turn {
 public:
  Runner(const Services& services, SessionId session) : services_(services), session_(std::move(session)) {}

  /// Until the inbox is empty.
  Task<> run();

  /// Call these after the change is committed.
  void notice_message() { has_news_ = true; }
  void notice_cancel(TurnNumber turn);

 private:
  struct Current {
    Facts session;
    std::optional<MachineId> machine;
    std::optional<MachineId> cloned_on;
    std::int64_t epoch = 0;
    Bytes session_output;

    TurnNumber number = 0;
    Message message;
    bool started = false;
    bool cancelled = false;
    Json state;
    Bytes output;
    bool output_cut = false;
  };

  const Facts& session() const override { return turn_.session; }
  TurnNumber number() const override { return turn_.number; }
  const Message& message() const override { return turn_.message; }
  Task<Options> options() const override;
  const Json& state() const override { return turn_.state; }
  Task<> commit(std::vector<Entry> entries, Json state, store::Work also) override;
  bool is_cancelled() const override { return turn_.cancelled || cancelled_turn_ == turn_.number; }
  Task<> until_cancelled() override;
  Task<> until_user_writes() override;
  std::optional<MachineId> machine_id() const override { return turn_.machine; }
  std::shared_ptr<machine::Machine> machine() const override;
  Task<std::optional<machine::Access>> wake_machine() override;

  std::optional<Current> claim_next(store::Transaction& sql) const;
  Task<> run_turn();
  Task<Outcome> run_agent();
  Task<> explain_slow_cancel();
  Task<> note_waiting();
  Task<> mind_waiting();
  Task<> mind_budget();
  Task<> try_commit(const std::vector<Entry>& entries, const Json& state, const store::Work& also);
  Task<> write(std::vector<NewEvent> events, store::Work also);
  Task<> replace_machine();
  Task<> prepare_workspace();
  Task<> tell_of_setup();
  Task<> deliver_files();
  Task<> wake_when_there_is_room(std::optional<machine::Access>& access);

  const Services& services_;
  SessionId session_;
  Current turn_;
  bool has_news_ = true;
  bool superseded_ = false;
  TurnNumber cancelled_turn_ = 0;
  Condition cancelled_;
  Mutex committing_;
};

}  // namespace roost::session
