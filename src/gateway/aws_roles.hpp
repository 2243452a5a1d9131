#pragma once

#include "gateway/credentials.hpp"
#include "machine/hooks.hpp"

namespace roost::gateway {

/// A role to assume, and the long-lived key that may assume it, which stays on the host.
struct AwsRole {
  std::string access_key_id;
  std::string secret_access_key;
  std::string role_arn;
  std::string policy;  ///< The session policy, as JSON text. A machine gets only what both it and the role allow.
  std::string region = "us-east-1";
  std::optional<std::string> sts_url;
  Duration duration = 15min;
  bool allow_http = false;
};
BOOST_DESCRIBE_STRUCT(AwsRole, (),
                      (access_key_id, secret_access_key, role_arn, policy, region, sts_url, duration, allow_http))

/// Short-lived AWS credentials. A signature cannot be swapped on its way, so a machine holds these for real.
class AwsRoles {
 public:
  AwsRoles(Credentials& credentials, const Outbound& outbound, identity::AuditLog& audit)
      : credentials_(credentials), outbound_(outbound), audit_(audit) {}

  /// Assumes the role once, so that a wrong key or policy is known at once.
  Task<identity::SecretInfo> add(identity::Caller caller, std::string name, AwsRole role);

  /// In the form that `credential_process` prints. With no name, of the oldest role.
  Task<Json> hand_to(machine::Origin origin, std::string name);

  /// What makes AWS's tools in a machine ask for them.
  static void provision(wire::Provision& provision);
  void add_environment(machine::Environment& environment, const UserId& owner) const;

 private:
  struct Lease {
    identity::Secrets::Held role;
    Json credentials;
    Time renew_at;
  };

  identity::Secrets::Held find(const UserId& owner, const std::string& name) const;

  Credentials& credentials_;
  const Outbound& outbound_;
  identity::AuditLog& audit_;
  std::map<std::pair<MachineId, SecretId>, Lease> leases_;
};

}  // namespace roost::gateway
