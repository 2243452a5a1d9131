#include "identity/openid.hpp"

#include <cjose/cjose.h>

#include "base/digest.hpp"
#include "base/peek.hpp"

namespace roost::identity {
namespace {

constexpr Duration ticket_lifetime = 15min;
constexpr Duration clock_skew = 1min;
constexpr std::size_t failures_a_minute = 60;

[[noreturn]] void refuse(std::string_view why) {
  fail(ErrorKind::unauthorized, "the sign-in failed: {}", why);
}

/// Only those with a public key: with HS256, anyone could sign with the bytes of the provider's.
std::string key_type_for(std::string_view algorithm) {
  if (algorithm.starts_with("RS") || algorithm.starts_with("PS")) return "RSA";
  if (algorithm.starts_with("ES")) return "EC";
  refuse(fmt::format("the ID token is signed by '{}', and not by RSA or ECDSA", printable(algorithm, 20)));
}

/// cjose ends the process, by a failed assertion, at some text that is not.
bool is_base64url(std::string_view text) {
  const auto is_digit = [](unsigned char one) { return std::isalnum(one) != 0 || one == '-' || one == '_'; };
  return text.size() % 4 != 1 && std::ranges::all_of(text, is_digit);
}

bool is_signed_by(cjose_jws_t* token, const Peek& key) {
  JsonObject checked;
  for (const char* name : {"kty", "crv", "n", "e", "x", "y"}) {
    auto value = key[name].text();
    // Some providers pad theirs.
    value.erase(value.find_last_not_of('=') + 1);
    if (name != std::string_view("crv") && !is_base64url(value)) return false;
    if (!value.empty()) checked[name] = value;
  }
  const auto text = json_text(checked);
  const std::unique_ptr<cjose_jwk_t, decltype(&cjose_jwk_release)> imported(
      cjose_jwk_import(text.data(), text.size(), nullptr), cjose_jwk_release);
  return imported && cjose_jws_verify(token, imported.get(), nullptr);
}

/// Some providers send the flag as a string.
std::optional<std::string> verified_email(Peek claims) {
  const auto email = to_lower(claims["email"].text());
  const bool is_verified = claims["email_verified"].is_true() || claims["email_verified"] == "true";
  return is_verified && !email.empty() && email == printable(email, 254) ? std::optional(email) : std::nullopt;
}

}  // namespace

Json verify_id_token(std::string_view token, const Json& keys) {
  const auto parts = split(token, '.');
  const auto decoded = [&](std::size_t at) {
    try {
      if (auto json = parse_json(from_base64url(parts.size() == 3 ? parts[at] : "")); json.is_object()) return json;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it would quote the token
    }
    refuse("the provider gave no signed ID token");
  };
  const auto header = decoded(0);
  if (!std::ranges::all_of(parts, is_base64url)) refuse("the provider gave no signed ID token");
  const auto type = key_type_for(Peek(header)["alg"].text());
  const auto id = Peek(header)["kid"];
  for (const auto key : Peek(keys)["keys"].items()) {
    if (key["kty"] != type || key["use"] == "enc" || (id && key["kid"] != id.text())) continue;
    const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> parsed(
        cjose_jws_import(token.data(), token.size(), nullptr), cjose_jws_release);
    if (parsed && is_signed_by(parsed.get(), key)) return decoded(1);
  }
  refuse("none of the provider's keys has signed the ID token");
}

OpenId::OpenId(OpenIdSettings settings, std::string redirect_uri, std::string key, Users& users, Fetch fetch)
    : settings_(std::move(settings)),
      redirect_uri_(std::move(redirect_uri)),
      key_(std::move(key)),
      users_(users),
      fetch_(std::move(fetch)) {}

std::optional<std::string> OpenId::provider() const {
  if (!settings_.oidc_issuer) return std::nullopt;
  return http::parse_url(*settings_.oidc_issuer).value().address.host;
}

std::string OpenId::derive(std::string_view purpose, std::string_view ticket) const {
  return to_base64url(hmac_sha256(key_, fmt::format("{} {}", purpose, ticket)));
}

Task<Json> OpenId::ask(std::string url, http::ClientRequest request) const {
  request.headers.add("Accept", "application/json");
  const auto [status, body] = co_await fetch_(std::move(url), std::move(request));
  auto reply = try_parse_json(body).value_or(Json());
  if (status == 200 && reply.is_object()) co_return reply;
  // Only the error's code is passed on, since its description may quote a secret.
  if (const auto code = Peek(reply)["error"].text(); status / 100 == 4 && !code.empty())
    refuse(fmt::format("the provider said {}", printable(code, 40)));
  fail(ErrorKind::unavailable, "the sign-in provider answered {}, and not as OpenID Connect says", status);
}

/// Anyone can ask for a sign-in, so the answer is kept, and for a moment so is a failure.
Task<> OpenId::discover() {
  if (!settings_.oidc_issuer) fail(ErrorKind::not_found, "this server has no sign-in provider (oidc_issuer)");
  const auto turn = co_await discovering_.lock();
  if (!discovered_at_ || Clock::now() - *discovered_at_ > (discovery_failure_ ? 2s : 1h)) {
    const auto& issuer = *settings_.oidc_issuer;
    try {
      const auto url = issuer.substr(0, issuer.find_last_not_of('/') + 1) + "/.well-known/openid-configuration";
      auto metadata = co_await ask(url, {});
      if (Peek(metadata)["issuer"] != issuer) {
        fail(ErrorKind::unavailable, "the provider calls itself '{}', and oidc_issuer must be exactly that",
             printable(Peek(metadata)["issuer"].text(), 200));
      }
      metadata_ = std::move(metadata);
      discovery_failure_.reset();
    } catch (const Error& error) {
      discovery_failure_ = error;
    }
    discovered_at_ = Clock::now();
  }
  if (discovery_failure_) throw Error(ErrorKind::unavailable, discovery_failure_->what());
}

std::string OpenId::endpoint(std::string_view name) const {
  auto text = Peek(metadata_)[name].text();
  const auto url = http::parse_url(text);
  if (url && (url->tls || settings_.oidc_issuer.value().starts_with("http:"))) return text;
  fail(ErrorKind::unavailable, "the sign-in provider's {} is no HTTPS address", name);
}

Task<SignIn> OpenId::begin() {
  co_await discover();
  const auto ticket = fmt::format("{}.{}", (now() + ticket_lifetime).time_since_epoch().count(), random_name(32));
  const http::Query query{{"response_type", "code"},
                          {"client_id", settings_.oidc_client_id},
                          {"redirect_uri", redirect_uri_},
                          {"scope", "openid email"},
                          {"state", derive("state", ticket)},
                          {"nonce", derive("nonce", ticket)},
                          {"code_challenge", to_base64url(raw_sha256(derive("verifier", ticket)))},
                          {"code_challenge_method", "S256"}};
  co_return SignIn{http::with_query(endpoint("authorization_endpoint"), query), ticket};
}

/// Only the browser that began has the ticket, so nobody can sign another's browser in as themselves.
void OpenId::check_ticket(const std::string& ticket, const std::string& state) const {
  if (sha256(state) != sha256(derive("state", ticket))) refuse("it was not begun in this browser");
  if (Time(Duration(parse_count(ticket.substr(0, ticket.find('.'))).value_or(0))) < now()) refuse("it took too long");
}

Task<Json> OpenId::redeem(std::string ticket, std::string code) const {
  http::Query form{{"grant_type", "authorization_code"},
                   {"code", code},
                   {"redirect_uri", redirect_uri_},
                   {"code_verifier", derive("verifier", ticket)}};
  http::ClientRequest request{"POST"};
  const auto methods = Peek(metadata_)["token_endpoint_auth_methods_supported"].items();
  const auto is_basic = [](Peek method) { return method == "client_secret_basic"; };
  const auto& secret = settings_.oidc_client_secret;
  if (!secret.empty() && (methods.empty() || std::ranges::any_of(methods, is_basic))) {
    request.headers.add("Authorization",
                        "Basic " + to_base64(http::escape(settings_.oidc_client_id) + ":" + http::escape(secret)));
  } else {
    form["client_id"] = settings_.oidc_client_id;
    if (!secret.empty()) form["client_secret"] = secret;
  }
  request.headers.add("Content-Type", "application/x-www-form-urlencoded");
  request.body = http::encode_form(form);
  co_return co_await ask(endpoint("token_endpoint"), std::move(request));
}

void OpenId::check_claims(const Json& json, const std::string& ticket) const {
  const Peek claims(json);
  const auto is_us = [&](Peek one) { return one == settings_.oidc_client_id; };
  const auto audience = claims["aud"].json().is_string() ? std::vector{claims["aud"]} : claims["aud"].items();
  const auto& expiry = claims["exp"].json();
  if (claims["iss"] != settings_.oidc_issuer.value()) refuse("the ID token is from another issuer");
  if (std::ranges::none_of(audience, is_us) || ((audience.size() > 1 || claims["azp"]) && !is_us(claims["azp"])))
    refuse("the ID token is for another client");
  if (!expiry.is_number() || expiry.to_number<double>() < static_cast<double>((now() - clock_skew - Time()) / 1s))
    refuse("the ID token has expired");
  if (claims["nonce"] != derive("nonce", ticket)) refuse("the ID token is from another sign-in");
  if (const auto subject = claims["sub"].text(); subject.empty() || subject != printable(subject, 255))
    refuse("the ID token names nobody");
}

/// A provider may leave the address out of the ID token, and give it only when asked.
Task<std::optional<std::string>> OpenId::email_of(Json claims, std::string access_token) const {
  if (Peek(claims)["email_verified"] || !Peek(metadata_)["userinfo_endpoint"] || access_token.empty())
    co_return verified_email(Peek(claims));
  http::ClientRequest request;
  request.headers.add("Authorization", "Bearer " + access_token);
  const auto more = co_await ask(endpoint("userinfo_endpoint"), std::move(request));
  co_return Peek(more)["sub"] == Peek(claims)["sub"].text() ? verified_email(Peek(more)) : std::nullopt;
}

bool OpenId::may_join(const Claims& claims) const {
  return claims.email && std::ranges::any_of(split(to_lower(settings_.oidc_domains), ','), [&](const auto& domain) {
           return trim(domain) == "*" || claims.email->ends_with(fmt::format("@{}", trim(domain)));
         });
}

Task<User> OpenId::finish(std::string ticket, std::string state, std::string code) {
  check_ticket(ticket, state);
  while (!tries_.empty() && Clock::now() - tries_.front() > 60s) tries_.pop_front();
  if (tries_.size() >= failures_a_minute) fail(ErrorKind::busy, "too many sign-ins have failed; wait a minute");
  tries_.push_back(Clock::now());

  co_await discover();
  const auto tokens = co_await redeem(ticket, std::move(code));
  // Anew each time, since keys rotate and sign-ins are few.
  const auto keys = co_await ask(endpoint("jwks_uri"), {});
  const auto json = verify_id_token(Peek(tokens)["id_token"].text(), keys);
  check_claims(json, ticket);
  const auto email = co_await email_of(json, Peek(tokens)["access_token"].text());
  const Claims claims{settings_.oidc_issuer.value() + " " + Peek(json)["sub"].text(), email};
  auto user = co_await users_.sign_in(claims, may_join(claims));
  if (!tries_.empty()) tries_.pop_back();
  co_return user;
}

}  // namespace roost::identity
