#pragma once

#include "api/e2b/sandbox.hpp"
#include "gateway/policies.hpp"
#include "identity/secrets.hpp"
#include "machine/machines.hpp"

namespace roost::api::e2b {

/// Machines that live by E2B's rules: each runs until its timeout, and a paused one stays so until it is resumed.
class Sandboxes {
 public:
  static store::Schema schema();

  struct Parts {
    store::Database& database;
    identity::Secrets& secrets;
    machine::Machines& machines;
    gateway::Policies& policies;
  };
  explicit Sandboxes(const Parts& parts) : parts_(parts) {}

  /// Takes up those of an earlier server. Call run() next.
  Task<> open();

  /// Keeps their timeouts and samples their load, until it is cancelled.
  Task<> run();

  /// Starts a prepared machine as a sandbox. Throws `busy` at once if the host has no room.
  Task<Held> launch(machine::Record record, Terms terms, std::optional<std::string> key,
                    machine::Machines::Preparation preparation = {});

  /// Calls `make`, unless a sandbox has that idempotency key.
  Task<Held> once(UserId owner, std::string key, std::function<Task<Held>()> make);

  /// Null if there is none.
  Held find(const std::string& id) const;
  Held get(const UserId& owner, const std::string& id) const;
  std::vector<Held> all() const;

  /// False if it was paused already.
  Task<bool> pause(Held sandbox, bool keeps_ram);

  /// It then runs for at least `timeout`. False if it was running already.
  Task<bool> resume(Held sandbox, Duration timeout, bool reboots = false);
  Task<> kill(Held sandbox, std::string reason);

  /// Nothing changes if `change` throws.
  Task<> amend(Held sandbox, std::function<void(Terms&)> change);

  /// Resumes it, if it does that by itself. Throws not_running() otherwise.
  Task<Visit> visit(Held sandbox);

  machine::Machines& machines() const { return parts_.machines; }
  gateway::Policies& policies() const { return parts_.policies; }
  const identity::Secrets& secrets() const { return parts_.secrets; }

 private:
  Held add(std::shared_ptr<machine::Machine> machine, Terms terms);
  Task<std::shared_ptr<void>> turn_to_start();
  Task<> save(Sandbox& sandbox, Terms terms);
  Task<> look_after();
  Task<> chore(Held sandbox);

  // Each of these needs the sandbox's turn.
  Task<> put_to_sleep(Sandbox& sandbox, bool keeps_ram);
  Task<> wake(Sandbox& sandbox, Duration timeout, bool reboots);
  static Task<> end(Sandbox& sandbox, std::string reason);

  Parts parts_;
  std::map<std::string, Held> sandboxes_;
  std::set<std::pair<UserId, std::string>> keys_in_use_;
  unsigned starting_ = 0;
  Condition changed_;
  Scope chores_;
};

}  // namespace roost::api::e2b
