#include "gateway/credentials.hpp"

#include <set>

#include "gateway/oauth.hpp"

namespace roost::gateway {
namespace {

using identity::Secret;
using identity::SecretInfo;
using identity::SecretKind;
using Held = identity::Secrets::Held;
using store::Transaction;

void require_variable_name(const std::string& name) {
  const bool is_name = !name.empty() && name.size() <= 64 && std::isdigit(name.front()) == 0 &&
                       to_lower(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
  if (!is_name) {
    fail(ErrorKind::invalid,
         "'{}' cannot name a secret, since it becomes a variable; use letters, digits and _, like GITHUB_TOKEN",
         printable(name, 70));
  }
  if (std::set<std::string>{"HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "USER"}.contains(name)) {
    fail(ErrorKind::invalid, "every command needs its own ${}; give the secret another name", name);
  }
}

}  // namespace

void require_header_value(std::string_view value, std::string_view what) {
  if (value.empty()) fail(ErrorKind::invalid, "{} is empty", what);
  if (value.size() > (8 << 10) || value != printable(value, value.size()) || value != trim(value)) {
    fail(ErrorKind::invalid,
         "{} goes in an HTTP header, so it must be one line of at most 8K, with no space at its ends", what);
  }
}

SecretInfo describe_secret(const identity::Caller& caller, std::string name, SecretKind kind,
                           identity::Binding binding) {
  require_variable_name(name);
  if (binding.allow_http && caller.role != identity::Role::administrator) {
    fail(ErrorKind::forbidden, "only an administrator may let a secret go over plain HTTP");
  }
  if (binding.hosts.empty() && kind != SecretKind::aws)
    fail(ErrorKind::invalid, "name the host that the secret is for, with --host");
  for (auto& host : binding.hosts) {
    const auto pattern = HostPattern::parse(host);
    if (!pattern.is_exact() && std::ranges::count(pattern.host, '.') < 2) {
      fail(ErrorKind::invalid, "anyone could get a host in {}, and with it the secret; name its hosts more closely",
           pattern.host);
    }
    host = pattern.str();
  }
  for (auto& header : binding.headers) {
    if (!is_token(header)) fail(ErrorKind::invalid, "'{}' cannot name a header", printable(header, 40));
    header = to_lower(header);
  }
  SecretInfo info{std::move(binding)};
  info.name = std::move(name);
  info.kind = kind;
  return info;
}

Task<SecretInfo> Credentials::set(identity::Caller caller, std::string name, SecretRequest request) {
  identity::Binding binding = static_cast<const identity::Binding&>(request);
  if (const auto old = secrets_.find(caller.user, name); old && binding.hosts.empty()) {
    if (old->info.kind != SecretKind::value) {
      fail(ErrorKind::conflict, "{} is of the kind {}, and has no value to rotate; with --host, it is replaced", name,
           to_string(old->info.kind));
    }
    binding.hosts = old->info.hosts;
    binding.allow_http = binding.allow_http || old->info.allow_http;
    if (binding.headers.empty()) binding.headers = old->info.headers;
  }
  const auto info = describe_secret(caller, std::move(name), SecretKind::value, binding);
  require_header_value(request.value, "the secret's value");
  co_return co_await store(caller.user, {info, {request.value}});
}

Task<SecretInfo> Credentials::store(UserId owner, Secret secret) {
  co_return co_await database_.write([&](Transaction& sql) {
    const auto& info = secret.info;
    const identity::AuditEntry entry{.type = "secret",
                                     .decision = "set",
                                     .secrets = {info.name},
                                     .detail = fmt::format("{} {}{}", to_string(info.kind), join(info.hosts, " "),
                                                           info.allow_http ? ", also over plain HTTP" : "")};
    info.allow_http ? identity::AuditLog::append_act(sql, owner, entry) : identity::AuditLog::append(sql, owner, entry);
    return secrets_.put(sql, owner, secret);
  });
}

Task<> Credentials::remove(UserId owner, std::string name) {
  co_await database_.write([&](Transaction& sql) {
    secrets_.remove(sql, owner, name);
    identity::AuditLog::append(sql, owner, {.type = "secret", .decision = "removed", .secrets = {name}});
  });
}

std::vector<Held> Credentials::bound_to(const UserId& owner, const Destination& destination) const {
  std::vector<Held> bound;
  const auto matches = [&](const std::string& host) { return HostPattern::parse(host).matches(destination); };
  for (const auto& secret : secrets_.of(owner)) {
    if (std::ranges::any_of(secret->info.hosts, matches)) bound.push_back(secret);
  }
  return bound;
}

Task<Held> Credentials::fresh(UserId owner, Held secret) {
  const auto name = secret->info.name;
  if (secret->info.problem) fail(ErrorKind::forbidden, "the secret {} cannot be used: {}", name, *secret->info.problem);
  if (!is_due(*secret)) co_return secret;

  // One at a time, and to its end: a refresh token may be good only once.
  const auto turn = co_await renewals_[secret->info.id].turn.lock();
  if (secrets_.find(owner, name) == secret) co_await uncancellable(refresh(owner, secret));
  const auto current = secrets_.find(owner, name);
  if (!current || current->info.id != secret->info.id ||
      encode<identity::Binding>(current->info) != encode<identity::Binding>(secret->info)) {
    fail(ErrorKind::forbidden, "the secret {} was changed meanwhile; try again", name);
  }
  co_return current;
}

bool Credentials::is_due(const Secret& secret) {
  if (secret.info.kind != SecretKind::oauth) return false;
  const auto grant = from_json<OAuthGrant>(secret.contents.renewal);
  const bool was_rejected = renewals_[secret.info.id].rejected == secret.contents.value;
  return !grant.refresh_token.empty() && (was_rejected || (grant.refresh_at && *grant.refresh_at <= now()));
}

Task<> Credentials::refresh(UserId owner, Held secret) {
  auto& renewal = renewals_[secret->info.id];
  // Or each of a program's retries would be a call to the provider.
  if (renewal.failed.lock() == secret && now() - renewal.failed_at < 5s) throw Error(renewal.failure.value());
  try {
    const auto contents = co_await refresh_tokens(outbound_, owner, *secret);
    renewal.rejected.clear();
    co_await secrets_.renew(owner, secret, contents);
  } catch (const Error& error) {
    renewal.failed = secret;
    renewal.failed_at = now();
    renewal.failure =
        Error(error.kind(), fmt::format("the token of {} cannot be refreshed: {}", secret->info.name, error.what()));
    throw Error(*renewal.failure);
  }
}

void Credentials::note_rejection(const Held& secret) {
  if (secret->info.kind != SecretKind::oauth) return;
  // Some paths give 401 to any token.
  auto& renewal = renewals_[secret->info.id];
  if (now() - renewal.rejected_at < 1min) return;
  renewal.rejected = secret->contents.value;
  renewal.rejected_at = now();
}

}  // namespace roost::gateway
