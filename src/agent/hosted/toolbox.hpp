#pragma once

#include "agent/hosted/tool.hpp"

namespace roost::agent {

/// The tools of one turn, and the running of a model's calls to them.
class Toolbox {
 public:
  Toolbox(const Services& services, session::Turn& turn, Journal& journal)
      : services_(services), turn_(turn), journal_(journal) {}

  Task<> load(const Persona& persona, const Profile& profile);
  std::vector<model::ToolDescription> describe() const;

  /// The first call of the model's last message that has no result yet.
  std::optional<model::Part> next_call() const;

  /// Logs it, runs it, and adds its result to the journal. Returns whether that ends the turn.
  Task<bool> run(model::Part call);

  /// Ends the call that is under way, and gives each that is left a result, since no API takes one without.
  Task<> close(ActionStatus status);

 private:
  const Tool* find(const std::string& name) const;
  Action action_of(const model::Part& call, const Json& input) const;
  Task<Result> perform(const Use& use);
  void finish(const Action& action, Result result);

  const Services& services_;
  session::Turn& turn_;
  Journal& journal_;
  std::vector<Tool> tools_;
};

}  // namespace roost::agent
