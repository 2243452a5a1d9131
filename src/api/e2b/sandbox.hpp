#pragma once

#include <deque>

#include "gateway/fence.hpp"
#include "machine/machine.hpp"

namespace roost::api::e2b {

class Watcher;

using Labels = std::map<std::string, std::string>;

/// What a sandbox is besides its machine. It is stored.
struct Terms {
  std::string template_name;
  Labels metadata;
  Time started_at;  ///< Or last resumed.
  Time ends_at;
  Duration timeout{};
  bool auto_pause = false;
  bool auto_pause_keeps_ram = true;
  bool auto_resume = false;
  std::optional<Duration> retention;  ///< How long it may stay paused.
  std::optional<Time> paused_at;
  bool paused_with_ram = true;

  std::string level;
  std::vector<std::string> allow_out;
  std::vector<std::string> deny_out;
  std::optional<bool> allows_internet;
  bool allows_public_traffic = true;
  std::optional<std::string> host_mask;

  /// Throws `invalid`.
  gateway::Fence fence() const;

  /// When it is paused or killed, if nothing else happens.
  std::optional<Time> deadline() const;
};
BOOST_DESCRIBE_STRUCT(Terms, (),
                      (template_name, metadata, started_at, ends_at, timeout, auto_pause, auto_pause_keeps_ram,
                       auto_resume, retention, paused_at, paused_with_ram, level, allow_out, deny_out, allows_internet,
                       allows_public_traffic, host_mask))

struct Sample : wire::Metrics {
  Time time;
  double cpu_percent = 0;
};

struct Sandbox {
  std::string id;
  std::shared_ptr<machine::Machine> machine;
  Terms terms;
  std::string access_token;
  std::string traffic_token;

  machine::Hold hold;  ///< While it runs. Its timeout decides when it sleeps, and idleness does not.
  Mutex turn;
  bool is_killed = false;
  bool has_chore = false;
  int run = 0;    ///< Raised when it is paused or killed, which cuts what is under way.
  int calls = 0;  ///< Those that a pause gives a moment to finish.
  Condition changed;

  std::optional<Sample> last_sample;
  std::deque<Sample> samples;
  std::map<std::string, std::shared_ptr<Watcher>> watchers;

  const UserId& owner() const { return machine->record().owner; }
  bool exists() const { return !is_killed && machine->record().state != machine::State::removed; }
  bool is_paused() const { return terms.paused_at.has_value(); }
  bool is_sample_due() const;
  Task<> take_sample();
};

using Held = std::shared_ptr<Sandbox>;

/// A host's name can have no underscore, so it is the machine's id without that.
std::string sandbox_id(const MachineId& machine);

/// In the words that the SDKs look for. Its kind is `gone`.
Error not_running(std::string_view why);

/// One request's way into a running sandbox.
struct Visit {
  Held sandbox;
  int run = 0;
  machine::Access access;
  std::shared_ptr<const void> call;  ///< Counts among the sandbox's calls.
  std::string user;

  machine::Guest& guest() const { return *access.guest; }
  bool is_cut() const { return sandbox->run != run || !sandbox->exists(); }

  /// Throws when the sandbox is paused or killed.
  Task<> until_cut() const;

  /// As E2B has it: with root's rights, and from the user's home.
  wire::FilePath file(std::string path) const;
};

}  // namespace roost::api::e2b
