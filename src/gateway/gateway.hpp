#pragma once

#include "gateway/aws_roles.hpp"
#include "gateway/oauth.hpp"
#include "gateway/passage.hpp"

namespace roost::gateway {

/// All that leaves a machine passes here.
class Gateway {
 public:
  struct Parts {
    store::Database& database;
    identity::Secrets& secrets;
    identity::AuditLog& audit;
    approval::Approvals& approvals;
    usage::Ledger& ledger;
    SessionHooks sessions;
  };

  struct Setup {
    fs::path authority_file;  ///< It is made if it is missing.
    Uplink uplink;
    Packages packages;
    Duration approval_hold;
  };

  Gateway(const Parts& parts, Setup setup);

  Task<> open() { return policies_.open(); }

  Policies& policies() { return policies_; }
  const Packages& packages() const { return packages_; }
  Credentials& credentials() { return credentials_; }
  const StandIns& stand_ins() const { return stand_ins_; }
  const Dialer& dialer() const { return dialer_; }
  const Outbound& outbound() const { return outbound_; }
  Authorizations& authorizations() { return authorizations_; }
  AwsRoles& aws_roles() { return aws_roles_; }

  // For the machines' hooks.
  wire::Provision provision() const;
  machine::Environment environment(const machine::Origin& origin) const;
  Task<> serve_egress(const machine::Origin& origin, const Json& request, std::unique_ptr<ByteStream> stream);
  void forget_machine(store::Transaction& sql, const machine::Record& machine);

 private:
  void make_rule_for(store::Transaction& sql, const approval::Approval& approval);

  std::vector<std::string> extra_authorities_;
  http::Authority authority_;
  Packages packages_;
  Policies policies_;
  Dialer dialer_;
  Outbound outbound_;
  Credentials credentials_;
  Authorizations authorizations_{credentials_, outbound_};
  AwsRoles aws_roles_;
  StandIns stand_ins_{credentials_};
  SessionLink sessions_;
  RefusalPace refusals_;
  Services services_;
};

}  // namespace roost::gateway
