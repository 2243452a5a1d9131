#pragma once

// An OAuth 2 client: the authorization code flow with PKCE (RFC 6749 and 7636), and the device flow (RFC 8628).

#include "gateway/credentials.hpp"

namespace roost::gateway {

struct OAuthClient {
  std::string token_url;
  std::string client_id;
  std::optional<std::string> client_secret;
};
BOOST_DESCRIBE_STRUCT(OAuthClient, (), (token_url, client_id, client_secret))

/// What is sealed beside an access token.
struct OAuthGrant : OAuthClient {
  bool reaches_private = false;
  std::string refresh_token;
  std::optional<Time> refresh_at;
};
BOOST_DESCRIBE_STRUCT(OAuthGrant, (OAuthClient), (reaches_private, refresh_token, refresh_at))

Task<identity::Contents> refresh_tokens(const Outbound& outbound, UserId owner, const identity::Secret& secret);

/// It has `authorize_url` and `redirect_uri`, or else `device_url`.
struct AuthorizationRequest : identity::Binding, OAuthClient {
  std::string name;  ///< Of the secret that it becomes.
  std::string scope;
  std::optional<std::string> authorize_url;
  std::optional<std::string> redirect_uri;
  std::optional<std::string> device_url;
};
BOOST_DESCRIBE_STRUCT(AuthorizationRequest, (identity::Binding, OAuthClient),
                      (name, scope, authorize_url, redirect_uri, device_url))

struct Authorization {
  AuthorizationId id;
  std::string url;                       ///< For the user to open.
  std::optional<std::string> user_code;  ///< To type there, in the device flow.
  Duration interval = 5s;                ///< Between two polls, in the device flow.
  Time expires_at;
  std::optional<identity::SecretInfo> secret;  ///< Once it is complete.
};
BOOST_DESCRIBE_STRUCT(Authorization, (), (id, url, user_code, interval, expires_at, secret))

/// What came back to the redirect URI. It is empty for a poll.
struct Callback {
  std::string code;
  std::string state;
};
BOOST_DESCRIBE_STRUCT(Callback, (), (code, state))

/// Those under way. Nothing is stored until one is complete, so a failed one leaves an older connection as it was.
class Authorizations {
 public:
  Authorizations(Credentials& credentials, const Outbound& outbound) : credentials_(credentials), outbound_(outbound) {}

  Task<Authorization> begin(identity::Caller caller, AuthorizationRequest request);
  Task<Authorization> advance(UserId owner, AuthorizationId id, Callback callback);

 private:
  struct Flow {
    UserId owner;
    identity::SecretInfo secret;
    OAuthGrant grant;
    Authorization status;
    std::string state;
    http::Query redemption;  ///< The form that gets the tokens, but for the code.
    Time next_poll;
  };

  static void begin_with_code(Flow& flow, const AuthorizationRequest& request);
  Task<> begin_with_device(Flow& flow, const AuthorizationRequest& request) const;

  Credentials& credentials_;
  const Outbound& outbound_;
  std::map<AuthorizationId, std::shared_ptr<Flow>> flows_;
};

}  // namespace roost::gateway
