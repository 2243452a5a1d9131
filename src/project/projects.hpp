#pragma once

#include "project/scripts.hpp"
#include "project/services.hpp"

namespace roost::project {

class GitHub;

/// `outdated` means that the next task runs the setup first.
BOOST_DEFINE_ENUM_CLASS(SetupState, outdated, running, ready, failed)

struct ProjectInfo : Definition {
  ProjectId id;
  SetupState state = SetupState::outdated;
  std::optional<std::string> error;
  std::optional<Time> prepared_at;  ///< When the checkpoint that tasks start from was made.
  Time created_at;
};
BOOST_DESCRIBE_STRUCT(ProjectInfo, (Definition), (id, state, error, prepared_at, created_at))

struct LogPiece {
  std::string text;
  std::int64_t offset = 0;  ///< Where the next piece begins.
  SetupState state = SetupState::outdated;
  std::optional<std::string> error;
};
BOOST_DESCRIBE_STRUCT(LogPiece, (), (text, offset, state, error))

/// Each user's projects, and the setups that keep a checkpoint ready for each.
class Projects {
 public:
  static store::Schema schema();

  Projects(const Services& services, GitHub& github) : services_(services), github_(github) {}

  /// Before the machines are opened.
  Task<> open();

  /// After they are: runs again the setups that an earlier server left unfinished, and ends them all when cancelled.
  Task<> run();
  void add_to(machine::Hooks& hooks);

  // The first two begin the setup, if the checkpoint is not what the definition asks for.
  Task<ProjectInfo> add(identity::Caller caller, Definition definition);
  Task<ProjectInfo> replace(identity::Caller caller, Definition definition);
  ProjectInfo set_up_again(const UserId& owner, const std::string& name);

  /// Its tasks go on.
  Task<> remove(UserId owner, std::string name);

  ProjectInfo get(const UserId& owner, const std::string& name) const;
  std::vector<ProjectInfo> list(const UserId& owner) const;
  Terms terms_of(const UserId& owner, const std::string& name) const;

  /// Of the latest setup. While that runs, it waits a while for there to be something past `offset`.
  Task<LogPiece> read_log(UserId owner, std::string name, std::int64_t offset);

  /// Whether a task's machine would start without waiting for the setup.
  bool is_prepared(const ProjectId& id) const;

  /// For a task's machine that has just fetched: runs the setup there if lock files have changed, and then the start
  /// script. `base` is the branch that the task began from.
  Task<> catch_up(std::shared_ptr<machine::Machine> machine, std::optional<std::string> base,
                  std::function<Task<>(std::string)> tell);

  /// How a project's setups have gone.
  struct Standing {
    std::optional<CheckpointId> checkpoint;
    std::string made_for;  ///< The fingerprint of what that was made from.
    std::optional<Time> prepared_at;
    std::optional<std::string> error;
    std::optional<MachineId> machine;  ///< In which a setup runs.

    BOOST_DESCRIBE_CLASS(Standing, (), (checkpoint, made_for, prepared_at, error, machine), (), ())
  };

 private:
  struct Project {
    ProjectId id;
    UserId owner;
    Definition definition;
    bool reaches_private = false;
    Time created_at;
    Standing standing;
    SetupLog log;

    bool is_running = false;
    bool is_removed = false;
    int version = 0;  ///< Raised to end the setup that runs.
    Condition changed;
  };
  using Held = std::shared_ptr<Project>;

  Held find(const UserId& owner, const std::string& name) const;
  Held find(const std::optional<ProjectId>& id) const;
  void check(const UserId& owner, const Definition& definition) const;
  std::string fingerprint(const Definition& definition) const;
  bool is_prepared(const Project& project) const;
  ProjectInfo describe(const Project& project) const;
  static Terms terms_of(const Project& project);

  // The setup.
  void begin_setup(const Held& project);
  Task<> keep_setting_up(Held project);
  Task<> set_up(Project& project);
  Task<> remove_setup_machine(Project& project);
  Task<> save_standing(Project& project, Standing standing, store::Work also = {});
  Task<machine::Checkpoint> source_for(machine::Record machine);
  Task<> restart(std::shared_ptr<machine::Machine> machine);

  const Services& services_;
  GitHub& github_;
  std::map<ProjectId, Held> projects_;
  Scope background_;
};

}  // namespace roost::project
