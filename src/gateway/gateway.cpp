#include "gateway/gateway.hpp"

#include "gateway/connection.hpp"

namespace roost::gateway {
namespace {

http::Authority load_authority(const fs::path& file) {
  if (!fs::exists(file)) write_file_durably(file, http::Authority::generate());
  try {
    return http::Authority(read_file(file));
  } catch (const Error& error) {
    fail(ErrorKind::invalid, "cannot use {}: {}. Delete it, and machines get a new one at their next start",
         file.string(), error.what());
  }
}

/// Or a later answer to one of them would replace the rule.
void withdraw_settled(approval::Approvals& approvals, store::Transaction& sql, const UserId& owner, const Rule& rule) {
  if (rule.is_partial()) return;
  approvals.withdraw(sql, owner, [&](const approval::Approval& approval) {
    return approval.kind == egress_question && (!rule.machine || rule.machine == approval.machine) &&
           HostPattern::parse(rule.host).matches(http::parse_address(approval.subject));
  });
}

}  // namespace

Gateway::Gateway(const Parts& parts, Setup setup)
    : extra_authorities_(http::split_certificates(setup.uplink.extra_authorities)),
      authority_(load_authority(setup.authority_file)),
      packages_(std::move(setup.packages)),
      policies_(parts.database, std::bind_front(withdraw_settled, std::ref(parts.approvals))),
      dialer_(std::move(setup.uplink)),
      outbound_(policies_, packages_, dialer_, parts.audit, parts.secrets),
      credentials_(parts.database, parts.secrets, outbound_),
      aws_roles_(credentials_, outbound_, parts.audit),
      sessions_(parts.database, parts.sessions),
      services_{policies_,       packages_,   credentials_, stand_ins_, dialer_,   authority_,
                parts.approvals, parts.audit, parts.ledger, sessions_,  refusals_, setup.approval_hold} {
  parts.approvals.observe([this](store::Transaction& sql, const auto& approval) { make_rule_for(sql, approval); });
}

/// Whoever answers has seen a name and not where it leads, so this rule never reaches a private address.
void Gateway::make_rule_for(store::Transaction& sql, const approval::Approval& approval) {
  using approval::Reach;
  if (approval.kind != egress_question || approval.scope.value_or(Reach::once) == Reach::once) return;
  RuleSpec spec{.host = approval.subject};
  if (approval.scope == Reach::machine) spec.machine = approval.machine;
  policies_.insert_rule(sql, approval.owner, spec, false);
}

wire::Provision Gateway::provision() const {
  // The extra ones are for hosts that pass untouched, whose certificates the machine checks itself.
  wire::Provision provision{extra_authorities_, packages_.files()};
  provision.authorities.insert(provision.authorities.begin(), authority_.certificate());
  for (const auto& [name, value] : packages_.environment()) provision.sudo_keeps.push_back(name);
  AwsRoles::provision(provision);
  return provision;
}

machine::Environment Gateway::environment(const machine::Origin& origin) const {
  auto environment = packages_.environment();
  const auto is_role = [&](const std::string& name) {
    const auto secret = credentials_.secrets().find(origin.owner, name);
    return secret && secret->info.kind == identity::SecretKind::aws;
  };
  // With no role to ask for, the variables would only hide the machine's own ~/.aws/config.
  if (!origin.secrets || std::ranges::any_of(*origin.secrets, is_role))
    aws_roles_.add_environment(environment, origin.owner);
  stand_ins_.add_environment(environment, origin);
  return environment;
}

Task<> Gateway::serve_egress(const machine::Origin& origin, const Json& request, std::unique_ptr<ByteStream> stream) {
  return serve_connection(services_, origin, from_json<wire::Egress>(request), std::move(stream));
}

void Gateway::forget_machine(store::Transaction& sql, const machine::Record& machine) {
  policies_.forget_machine(sql, machine.owner, machine.id);
  sql.after_commit([this, id = machine.id] {
    packages_.forget_machine(id);
    sessions_.forget_machine(id);
    refusals_.forget_machine(id);
  });
}

}  // namespace roost::gateway
