#include "gateway/aws_roles.hpp"

#include "http/sigv4.hpp"

namespace roost::gateway {
namespace {

using identity::SecretKind;

constexpr const char* configuration_file = "/etc/roost/aws.conf";

struct StoredRole : AwsRole {
  bool reaches_private = false;
};
BOOST_DESCRIBE_STRUCT(StoredRole, (AwsRole), (reaches_private))

/// As `credential_process` prints them.
Task<Json> assume(const Outbound& outbound, UserId owner, std::string name, StoredRole role, std::string session) {
  auto url = http::parse_url(role.sts_url.value()).value();
  auto request = http::assume_role_request(role.role_arn, session, role.duration, role.policy);
  request.target = url.target();
  url.prefix.clear();
  http::sign_for_aws(request, url, {role.access_key_id, role.secret_access_key}, {role.region, "sts"}, now());

  const auto answer = co_await outbound.fetch({owner, *role.sts_url, role.reaches_private, name}, std::move(request));
  const auto granted = http::assumed_role(answer.status, answer.body, name);
  co_return JsonObject{{"Version", 1},
                       {"AccessKeyId", to_json(granted.access_key_id)},
                       {"SecretAccessKey", to_json(granted.secret_access_key)},
                       {"SessionToken", to_json(granted.session_token)},
                       {"Expiration", to_json(granted.expiration)}};
}

void complete(AwsRole& role) {
  require_header_value(role.access_key_id, "access_key_id");
  require_header_value(role.secret_access_key, "secret_access_key");
  if (!role.role_arn.starts_with("arn:"))
    fail(ErrorKind::invalid, "role_arn must look like arn:aws:iam::123456789012:role/NAME");
  if (role.duration < 15min || role.duration > 12h)
    fail(ErrorKind::invalid, "duration must be from 15m to 12h, as STS requires");
  if (role.region.empty() ||
      role.region.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    fail(ErrorKind::invalid, "region must look like eu-west-1");
  }
  try {
    // STS counts spaces towards its limit.
    role.policy = json_text(parse_json(role.policy));
  } catch (const Error& error) {
    fail(ErrorKind::invalid, "policy: {}", error.what());
  }
  if (!role.sts_url) role.sts_url = fmt::format("https://sts.{}.amazonaws.com/", role.region);
  require_safe_url(*role.sts_url, "sts_url", role.allow_http);
}

}  // namespace

Task<identity::SecretInfo> AwsRoles::add(identity::Caller caller, std::string name, AwsRole role) {
  const auto info = describe_secret(caller, name, SecretKind::aws, {.allow_http = role.allow_http});
  complete(role);
  const StoredRole stored{role, caller.role == identity::Role::administrator};
  co_await assume(outbound_, caller.user, name, stored, "roost-check");
  co_return co_await credentials_.store(caller.user, {info, {.renewal = to_json(stored)}});
}

identity::Secrets::Held AwsRoles::find(const UserId& owner, const std::string& name) const {
  for (const auto& secret : credentials_.secrets().of(owner)) {
    if (secret->info.kind == SecretKind::aws && (name.empty() || secret->info.name == name)) return secret;
  }
  return nullptr;
}

Task<Json> AwsRoles::hand_to(machine::Origin origin, std::string name) {
  for (const auto& own : origin.secrets.value_or(std::vector<std::string>())) {
    if (name.empty() && find(origin.owner, own)) name = own;
  }
  auto secret = find(origin.owner, name);
  if (!secret) fail(ErrorKind::not_found, "there is no such AWS role; `roost secret role` adds one");
  if (origin.secrets && std::ranges::count(*origin.secrets, secret->info.name) == 0)
    fail(ErrorKind::forbidden, "{} is not among this machine's secrets", secret->info.name);
  secret = co_await credentials_.fresh(origin.owner, secret);
  co_await audit_.until_room();

  std::erase_if(leases_, [](const auto& entry) { return entry.second.renew_at <= now(); });
  const std::pair key(origin.machine, secret->info.id);
  const auto role = from_json<StoredRole>(secret->contents.renewal);
  // Kept for a while, since an SDK asks at each request once fewer than 15 minutes are left.
  if (const auto lease = leases_.find(key); lease != leases_.end() && lease->second.role == secret)
    co_return lease->second.credentials;
  const auto credentials =
      co_await assume(outbound_, origin.owner, secret->info.name, role, "roost-" + origin.machine.str());
  leases_[key] = {secret, credentials, now() + role.duration / 4};
  const identity::AuditLog::Draft record(audit_, origin.owner,
                                         {.type = "credential",
                                          .decision = "allowed",
                                          .machine = origin.machine,
                                          .secrets = {secret->info.name},
                                          .detail = role.role_arn + ", for " + to_string(role.duration)});
  co_return credentials;
}

void AwsRoles::provision(wire::Provision& provision) {
  provision.files[configuration_file] = "[default]\ncredential_process = sh /etc/roost/aws-credentials\n";
  provision.files["/etc/roost/aws-credentials"] =
      "reply=$(curl -sS --fail-with-body --noproxy '*' --unix-socket /run/roost/host.sock \\\n"
      "  \"http://host/credentials/aws/$ROOST_AWS_ROLE\") || { printf '%s\\n' \"$reply\" >&2; exit 1; }\n"
      "printf '%s\\n' \"$reply\"\n";
}

void AwsRoles::add_environment(machine::Environment& environment, const UserId& owner) const {
  const auto secret = find(owner, "");
  if (!secret) return;
  environment["AWS_CONFIG_FILE"] = configuration_file;
  if (!secret->info.problem) environment["AWS_DEFAULT_REGION"] = from_json<AwsRole>(secret->contents.renewal).region;
}

}  // namespace roost::gateway
