#pragma once

#include "approval/approvals.hpp"
#include "gateway/git_push.hpp"
#include "gateway/packages.hpp"
#include "gateway/session_link.hpp"
#include "gateway/stand_ins.hpp"
#include "http/authority.hpp"
#include "usage/ledger.hpp"

namespace roost::gateway {

/// A refusal costs a machine nothing, and the host a record on its disk. So after a burst, they come slowly.
class RefusalPace {
 public:
  Task<> wait(const MachineId& machine);
  void forget_machine(const MachineId& machine) { next_.erase(machine); }

 private:
  std::map<MachineId, Clock::time_point> next_;
};

/// What all connections share.
struct Services {
  Policies& policies;
  Packages& packages;
  Credentials& credentials;
  const StandIns& stand_ins;
  const Dialer& dialer;
  http::Authority& authority;
  approval::Approvals& approvals;
  identity::AuditLog& audit;
  usage::Ledger& ledger;
  SessionLink& sessions;
  RefusalPace& refusals;
  Duration approval_hold;
};

inline constexpr std::string_view egress_question = "egress";

/// One connection's standing: what it may do, whom it has asked, and what is recorded of it.
class Passage {
 public:
  Passage(const Services& shared, const machine::Origin& from, Destination to)
      : services(shared), origin(from), destination(std::move(to)) {}

  const Services& services;
  const machine::Origin& origin;
  const Destination destination;

  identity::AuditLog::Draft begin_record() const;

  /// Gives `allow` or `by_request`, after asking a person if need be, and notes the rule in `entry`. Otherwise it
  /// throws `forbidden`. With no request, it is about the connection.
  Task<Decision> decide(const RequestLine* request, identity::AuditEntry& entry);

  /// Call it last before anything is sent: a client decides how long the steps since decide() take.
  void require_still_allowed(const RequestLine* request, const Decision& earlier, identity::AuditEntry& entry) const;

  /// Whether only some requests are allowed.
  bool is_limited() const { return judge_now(nullptr).verdict == Verdict::by_request; }

  /// Throws `forbidden` for a push beyond the machine's own branch, unless a person approves it.
  Task<> permit(const Push& push, const RequestLine& request, bool is_repository, identity::AuditEntry& entry);

  /// Throws `forbidden` once a change of policy would no longer allow what is under way.
  Task<> until_forbidden(const RequestLine* request) const;

  /// Notes it in `entry`, tells the session, and gives the words for the program.
  Task<std::string> report(const Error& error, identity::AuditEntry& entry) const;

  /// Throws `forbidden` unless `name`, which the client gave as `what`, is the host that it connected to.
  void require_same_host(std::string_view name, std::string_view what) const;

 private:
  Decision judge_now(const RequestLine* request) const;
  Task<Decision> ask_about_host(const RequestLine* request, Decision unknown, identity::AuditEntry& entry);
  Task<approval::Approval> ask(approval::Question question, identity::AuditEntry& entry) const;

  std::optional<Decision> approved_;  ///< A person's yes holds for the rest of this connection.
};

}  // namespace roost::gateway
