#pragma once

#include <deque>

#include "gateway/policy.hpp"
#include "identity/accounts.hpp"

namespace roost::gateway {

/// Every user's and machine's level, rules, repository and model. They are read for each request, so they are kept in
/// RAM as well as in their rows.
class Policies {
 public:
  static store::Schema schema();

  /// Hears of each new rule, in the transaction that adds it.
  using Observer = std::function<void(store::Transaction&, const UserId& owner, const Rule&)>;

  Policies(store::Database& database, Observer on_rule) : database_(database), on_rule_(std::move(on_rule)) {}

  Task<> open();

  /// With no machine, the user's own. It leaves `registry` and `redirections` to the caller.
  Policy policy_for(const UserId& owner, const std::optional<MachineId>& machine, const Destination& destination) const;

  Level level_of(const UserId& owner, const std::optional<MachineId>& machine) const;
  const Repository* repository_of(const MachineId& machine) const;
  const Fence* fence_of(const MachineId& machine) const;
  const ModelGrant* model_of(const MachineId& machine) const;

  /// The user's, and those of all their machines, in their order.
  std::vector<Rule> rules_of(const UserId& owner) const;

  /// It replaces a rule that is about the same requests.
  Task<Rule> add_rule(identity::Caller caller, RuleSpec spec);
  Task<> remove_rule(UserId owner, RuleId id);

  /// With no level, a machine has its owner's again.
  Task<> set_level(UserId owner, std::optional<MachineId> machine, std::optional<Level> level);

  /// In place of the one that it had.
  Task<> grant_model(UserId owner, MachineId machine, ModelGrant model);

  // For changes that are part of another folder's transaction.
  Rule insert_rule(store::Transaction& sql, const UserId& owner, const RuleSpec& spec, bool reaches_private);
  void store_level(store::Transaction& sql, const UserId& owner, const std::optional<MachineId>& machine,
                   std::optional<Level> level);
  void grant_repository(store::Transaction& sql, const UserId& owner, const MachineId& machine,
                        const Repository& repository);
  void store_fence(store::Transaction& sql, const UserId& owner, const MachineId& machine, const Fence& fence);
  void forget_model(store::Transaction& sql, const UserId& owner, const std::string& name);
  void forget_shared_model(store::Transaction& sql, const std::string& name);
  void forget_machine(store::Transaction& sql, const UserId& owner, const MachineId& machine);

  /// Ends after the next change to any of it.
  Task<> until_changed() { return changed_.wait(); }

 private:
  using Holder = std::pair<UserId, std::optional<MachineId>>;

  void remember(const UserId& owner, Rule rule);
  void delete_rule(store::Transaction& sql, const UserId& owner, const RuleId& id);

  store::Database& database_;
  Observer on_rule_;
  std::map<UserId, std::vector<Rule>> rules_;
  std::map<Holder, Level> levels_;
  std::map<MachineId, Repository> repositories_;
  std::map<MachineId, ModelGrant> models_;
  std::map<MachineId, Fence> fences_;
  std::deque<Holder> retired_;
  Condition changed_;
};

}  // namespace roost::gateway
