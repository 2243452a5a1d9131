#pragma once

#include "gateway/dialer.hpp"
#include "gateway/policies.hpp"
#include "http/client.hpp"
#include "identity/audit.hpp"

namespace roost::gateway {

/// A call that the server makes for a user, to a URL that the user gave.
struct Errand {
  UserId owner;
  std::string url;
  bool reaches_private = false;  ///< An administrator gave it.
  std::string secret;            ///< The name of the one that it is for.
};

struct Answer {
  int status = 0;
  std::string body;
};

/// The server's own way out. The user's rules, the rules on addresses and the audit log hold as for a machine.
class Outbound {
 public:
  Outbound(const Policies& policies, const Dialer& dialer, identity::AuditLog& audit)
      : policies_(policies), dialer_(dialer), audit_(audit) {}

  /// It sets the request's target from the URL, and follows no redirect.
  Task<Answer> fetch(Errand errand, http::ClientRequest request) const;

 private:
  Task<Answer> exchange(const Errand& errand, http::ClientRequest request, identity::AuditEntry& entry) const;

  const Policies& policies_;
  const Dialer& dialer_;
  identity::AuditLog& audit_;
};

/// Throws `invalid`, naming `field`, unless a secret may be sent to that URL.
void require_safe_url(std::string_view url, std::string_view field, bool allow_http);

}  // namespace roost::gateway
