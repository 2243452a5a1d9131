#include "gateway/oauth.hpp"

#include "base/digest.hpp"

namespace roost::gateway {
namespace {

constexpr int most_flows = 20;

/// The fields of every reply that a provider gives.
struct ProviderReply {
  std::optional<std::string> error;
  std::optional<std::string> access_token;
  std::optional<std::string> refresh_token;
  std::optional<Duration> expires_in;
  std::string device_code;
  std::string user_code;
  std::string verification_uri;
  std::string verification_url;  ///< Google's name for it.
  std::optional<Duration> interval;
};
BOOST_DESCRIBE_STRUCT(ProviderReply, (),
                      (error, access_token, refresh_token, expires_in, device_code, user_code, verification_uri,
                       verification_url, interval))

Task<ProviderReply> post_form(const Outbound& outbound, Errand errand, const OAuthClient& client, http::Query form) {
  form["client_id"] = client.client_id;
  if (client.client_secret) form["client_secret"] = *client.client_secret;
  http::ClientRequest request{.method = "POST", .body = http::encode_form(form)};
  request.headers.add("Content-Type", "application/x-www-form-urlencoded");
  request.headers.add("Accept", "application/json");
  request.headers.add("User-Agent", "roost");
  const auto answer = co_await outbound.fetch(std::move(errand), std::move(request));
  try {
    auto reply = decode<ProviderReply>(answer.body);
    if (answer.status < 500 && (reply.error || answer.status / 100 == 2)) co_return reply;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it quotes the reply, which may hold a token
  }
  fail(ErrorKind::unavailable, "the provider answered {}, and not as OAuth says", answer.status);
}

/// Only the error's code is passed on: its description may quote a token, and a machine may get to read this.
void require_no_error(const ProviderReply& reply) {
  if (!reply.error) return;
  const bool is_code = reply.error->find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
  fail(ErrorKind::forbidden, "the provider said {}; `roost secret connect` begins anew",
       is_code ? printable(*reply.error, 40) : "no");
}

identity::Contents contents_of(const ProviderReply& reply, OAuthGrant grant) {
  require_no_error(reply);
  require_header_value(reply.access_token.value_or(""), "the provider's access token");
  if (reply.refresh_token && !reply.refresh_token->empty()) grant.refresh_token = *reply.refresh_token;
  grant.refresh_at.reset();
  if (const auto life = reply.expires_in.value_or(0s); life > 0s) {
    grant.refresh_at = now() + life - std::min<Duration>(life / 2, 60s);
  }
  return {*reply.access_token, to_json(grant)};
}

}  // namespace

Task<identity::Contents> refresh_tokens(const Outbound& outbound, UserId owner, const identity::Secret& secret) {
  const auto grant = from_json<OAuthGrant>(secret.contents.renewal);
  const Errand errand{owner, grant.token_url, grant.reaches_private, secret.info.name};
  const http::Query form{{"grant_type", "refresh_token"}, {"refresh_token", grant.refresh_token}};
  co_return contents_of(co_await post_form(outbound, errand, grant, form), grant);
}

Task<Authorization> Authorizations::begin(identity::Caller caller, AuthorizationRequest request) {
  std::erase_if(flows_, [](const auto& entry) { return entry.second->status.expires_at < now(); });
  if (std::ranges::count_if(flows_, [&](const auto& entry) { return entry.second->owner == caller.user; }) >=
      most_flows) {
    fail(ErrorKind::busy, "{} authorizations are already under way; they expire within minutes", most_flows);
  }
  const auto flow = std::make_shared<Flow>(
      Flow{.owner = caller.user,
           .secret = describe_secret(caller, request.name, identity::SecretKind::oauth,
                                     static_cast<const identity::Binding&>(request)),
           .grant = {static_cast<const OAuthClient&>(request), caller.role == identity::Role::administrator},
           .status = {.id = AuthorizationId::generate(), .expires_at = now() + 15min}});
  require_safe_url(request.token_url, "token_url", request.allow_http);
  if (request.client_id.empty()) fail(ErrorKind::invalid, "client_id is missing");
  if (request.authorize_url.has_value() == request.device_url.has_value()) {
    fail(ErrorKind::invalid, "give either authorize_url, for a browser, or device_url, for a code to type");
  }

  if (request.authorize_url) {
    begin_with_code(*flow, request);
  } else {
    co_await begin_with_device(*flow, request);
  }
  flows_[flow->status.id] = flow;
  co_return flow->status;
}

void Authorizations::begin_with_code(Flow& flow, const AuthorizationRequest& request) {
  require_safe_url(request.authorize_url.value(), "authorize_url", request.allow_http);
  if (!request.redirect_uri) fail(ErrorKind::invalid, "redirect_uri is missing");
  const auto verifier = to_base64url(random_bytes(32));
  flow.state = random_name(26);
  flow.redemption = {
      {"grant_type", "authorization_code"}, {"redirect_uri", *request.redirect_uri}, {"code_verifier", verifier}};
  http::Query query{{"response_type", "code"},
                    {"client_id", request.client_id},
                    {"redirect_uri", *request.redirect_uri},
                    {"state", flow.state},
                    {"code_challenge", to_base64url(raw_sha256(verifier))},
                    {"code_challenge_method", "S256"}};
  if (!request.scope.empty()) query["scope"] = request.scope;
  flow.status.url = http::with_query(*request.authorize_url, query);
}

Task<> Authorizations::begin_with_device(Flow& flow, const AuthorizationRequest& request) const {
  require_safe_url(request.device_url.value(), "device_url", request.allow_http);
  const Errand errand{flow.owner, *request.device_url, flow.grant.reaches_private, request.name};
  http::Query form;
  if (!request.scope.empty()) form["scope"] = request.scope;
  const auto reply = co_await post_form(outbound_, errand, request, form);
  require_no_error(reply);
  const auto& url = reply.verification_uri.empty() ? reply.verification_url : reply.verification_uri;
  if (reply.device_code.empty() || !http::parse_url(url))
    fail(ErrorKind::unavailable, "the provider gave no device code and URL");

  flow.redemption = {{"grant_type", "urn:ietf:params:oauth:grant-type:device_code"},
                     {"device_code", reply.device_code}};
  flow.status.url = url;
  flow.status.user_code = printable(reply.user_code, 40);
  flow.status.interval = std::max<Duration>(reply.interval.value_or(5s), 1s);
  flow.status.expires_at = now() + std::min<Duration>(reply.expires_in.value_or(15min), 1h);
  flow.next_poll = now() + flow.status.interval;
}

Task<Authorization> Authorizations::advance(UserId owner, AuthorizationId id, Callback callback) {
  const auto found = flows_.find(id);
  if (found == flows_.end() || found->second->owner != owner || found->second->status.expires_at < now()) {
    fail(ErrorKind::not_found, "authorization {} is over or has expired; `roost secret connect` begins anew", id);
  }
  const auto flow = found->second;
  auto form = flow->redemption;
  if (flow->status.user_code) {
    if (now() < flow->next_poll) co_return flow->status;
  } else {
    if (callback.state != flow->state) fail(ErrorKind::invalid, "state is not the one that this authorization sent");
    form["code"] = callback.code;
  }

  flow->next_poll = now() + flow->status.interval;
  const Errand errand{owner, flow->grant.token_url, flow->grant.reaches_private, flow->secret.name};
  const auto reply = co_await post_form(outbound_, errand, flow->grant, form);
  if (reply.error == "slow_down") flow->status.interval += 5s;
  flow->next_poll = now() + flow->status.interval;
  if (reply.error == "slow_down" || reply.error == "authorization_pending") co_return flow->status;

  flows_.erase(id);
  flow->status.secret = co_await credentials_.store(owner, {flow->secret, contents_of(reply, flow->grant)});
  co_return flow->status;
}

}  // namespace roost::gateway
