#pragma once

#include "gateway/outbound.hpp"
#include "identity/secrets.hpp"

namespace roost::gateway {

struct SecretRequest : identity::Binding {
  std::string value;
};
BOOST_DESCRIBE_STRUCT(SecretRequest, (identity::Binding), (value))

/// A user's secrets, of every kind: what may be stored, and a value that is good now.
class Credentials {
 public:
  Credentials(store::Database& database, identity::Secrets& secrets, const Outbound& outbound)
      : database_(database), secrets_(secrets), outbound_(outbound) {}

  const identity::Secrets& secrets() const { return secrets_; }

  /// With no hosts, a secret that exists keeps its binding.
  Task<identity::SecretInfo> set(identity::Caller caller, std::string name, SecretRequest request);
  Task<identity::SecretInfo> store(UserId owner, identity::Secret secret);
  Task<> remove(UserId owner, std::string name);

  /// Those that may be sent there, oldest first.
  std::vector<identity::Secrets::Held> bound_to(const UserId& owner, const Destination& destination) const;

  /// The secret as it is now, with its OAuth token refreshed if that is due. Throws if it cannot be used.
  Task<identity::Secrets::Held> fresh(UserId owner, identity::Secrets::Held secret);

  /// A server turned it down. An OAuth token is then refreshed before its next use, at most once a minute.
  void note_rejection(const identity::Secrets::Held& secret);

 private:
  struct Renewal {
    Mutex turn;
    std::string rejected;
    Time rejected_at;
    std::weak_ptr<const identity::Secret> failed;  ///< The version whose refresh last failed, and why and when.
    std::optional<Error> failure;
    Time failed_at;
  };

  bool is_due(const identity::Secret& secret);
  Task<> refresh(UserId owner, identity::Secrets::Held secret);

  store::Database& database_;
  identity::Secrets& secrets_;
  const Outbound& outbound_;
  std::map<SecretId, Renewal> renewals_;
};

/// Checks a secret's name and binding, and gives them in the form in which they are stored.
identity::SecretInfo describe_secret(const identity::Caller& caller, std::string name, identity::SecretKind kind,
                                     identity::Binding binding);

/// Throws `invalid`, without quoting it, unless it can stand in an HTTP header.
void require_header_value(std::string_view value, std::string_view what);

}  // namespace roost::gateway
