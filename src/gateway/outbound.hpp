#pragma once

#include "gateway/dialer.hpp"
#include "gateway/packages.hpp"
#include "gateway/policies.hpp"
#include "gateway/scrubber.hpp"
#include "http/client.hpp"
#include "identity/audit.hpp"
#include "identity/secrets.hpp"

namespace roost::gateway {

/// For a URL that an agent chose: it is judged as if its machine had asked.
struct Chooser {
  std::optional<MachineId> machine;
  std::optional<Level> level;  ///< That of a session which has no machine yet.
  bool is_approved = false;
};

/// A call that the server makes for a user.
struct Errand {
  UserId owner;
  std::string url;
  bool reaches_private = false;    ///< An administrator gave it.
  std::string secret;              ///< The name of the one that it is for, if any.
  std::optional<Chooser> chooser;  ///< Without it, the user gave the URL.
  bool is_repeatable = false;      ///< Then it may use a connection from an earlier call, which can fail.
  bool has_secret_path = false;    ///< Then the audit log leaves that out.
};

struct Answer {
  int status = 0;
  std::string body;
};

/// The server's own way out. The user's rules, the rules on addresses and the audit log hold as for a machine.
class Outbound {
  struct Connection {
    Upstream upstream;
    UserId owner;
    std::string origin;
    Route route;
    Clock::time_point idle_since;
  };

 public:
  /// A reply whose body is still on its way. As a source, it gives that body.
  class Call final : public ByteSource {
   public:
    Call(const Outbound& outbound, const Errand& errand);

    const http::Head& head() const { return head_; }
    Task<std::size_t> read(std::span<char> into) override;

    /// Takes out the secrets that the host may know.
    std::string scrubbed(std::string_view text) const { return scrubber_->whole(text); }

   private:
    friend class Outbound;

    Task<> send(const Errand& errand, http::ClientRequest request);

    const Outbound& outbound_;
    identity::AuditLog::Draft record_;
    Connection connection_;
    bool is_kept_ = false;
    std::optional<http::Reader> reader_;
    std::optional<Scrubber> scrubber_;
    http::Head head_;
  };

  Outbound(const Policies& policies, const Packages& packages, const Dialer& dialer, identity::AuditLog& audit,
           const identity::Secrets& secrets)
      : policies_(policies), packages_(packages), dialer_(dialer), audit_(audit), secrets_(secrets) {}

  /// Throws `invalid` unless the errand's URL is one.
  Decision judge(const Errand& errand, const std::string& method) const;

  /// It sets the request's target from the URL, and follows no redirect. Throws `forbidden` or `unavailable`.
  Task<std::unique_ptr<Call>> open(Errand errand, http::ClientRequest request) const;

  /// The same, for a small reply that comes within a minute. It is not scrubbed.
  Task<Answer> fetch(Errand errand, http::ClientRequest request) const;

 private:
  std::optional<Connection> take_idle(const Connection& like) const;
  Scrubber scrubber_for(const Errand& errand, const Destination& destination) const;

  const Policies& policies_;
  const Packages& packages_;
  const Dialer& dialer_;
  identity::AuditLog& audit_;
  const identity::Secrets& secrets_;
  mutable std::vector<Connection> idle_;
};

/// Throws `invalid`, naming `field`, unless a secret may be sent to that URL.
void require_safe_url(std::string_view url, std::string_view field, bool allow_http);

/// Of a URL that is known to be good.
Destination destination_of(std::string_view url);

}  // namespace roost::gateway
