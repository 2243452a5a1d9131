#pragma once

// Signing in through an OpenID Connect provider: the authorization code flow, with PKCE.

#include <deque>

#include "http/client.hpp"
#include "identity/users.hpp"

namespace roost::identity {

struct OpenIdSettings {
  std::optional<std::string> oidc_issuer;
  std::string oidc_client_id;
  std::string oidc_client_secret;
  std::string oidc_domains;  ///< With commas. Whoever has an address in one becomes a member by signing in.
  Duration sign_in_time = 30 * 24h;
};

struct SignIn {
  std::string url;     ///< Where to send the browser.
  std::string ticket;  ///< For that browser to keep, and to show with the provider's answer.
};
BOOST_DESCRIBE_STRUCT(SignIn, (), (url, ticket))

/// The claims of an ID token that one of `keys`, a JWK set, has signed. Throws `unauthorized`.
Json verify_id_token(std::string_view token, const Json& keys);

/// It keeps nothing of a sign-in that is under way: the state, the nonce and the verifier all follow from the ticket.
class OpenId {
 public:
  /// Gives the reply's status and body.
  using Fetch = std::function<Task<std::pair<int, std::string>>(std::string url, http::ClientRequest)>;

  OpenId(OpenIdSettings settings, std::string redirect_uri, std::string key, Users& users, Fetch fetch);

  /// Its host, if there is one.
  std::optional<std::string> provider() const;
  Duration sign_in_time() const { return settings_.sign_in_time; }

  Task<SignIn> begin();

  /// Throws `unauthorized` if the answer is not good, and `forbidden` if it is about a stranger.
  Task<User> finish(std::string ticket, std::string state, std::string code);

 private:
  std::string derive(std::string_view purpose, std::string_view ticket) const;
  void check_ticket(const std::string& ticket, const std::string& state) const;
  void check_claims(const Json& claims, const std::string& ticket) const;
  bool may_join(const Claims& claims) const;
  Task<Json> ask(std::string url, http::ClientRequest request) const;
  Task<> discover();
  std::string endpoint(std::string_view name) const;
  Task<Json> redeem(std::string ticket, std::string code) const;
  Task<std::optional<std::string>> email_of(Json claims, std::string access_token) const;

  OpenIdSettings settings_;
  std::string redirect_uri_;
  std::string key_;
  Users& users_;
  Fetch fetch_;
  Json metadata_;
  std::optional<Clock::time_point> discovered_at_;
  std::optional<Error> discovery_failure_;
  Mutex discovering_;
  std::deque<Clock::time_point> tries_;  ///< Recent ones that have not succeeded.
};

}  // namespace roost::identity
