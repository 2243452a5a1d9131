#include "gateway/stand_ins.hpp"

#include <openssl/crypto.h>

#include "base/digest.hpp"

namespace roost::gateway {
namespace {

using identity::SecretInfo;
using Held = identity::Secrets::Held;

// The prefix, the secret's id, and the hash.
constexpr std::string_view prefix = "roost_standin_";
constexpr std::size_t id_size = 14;
constexpr std::size_t hash_size = 32;
constexpr std::size_t whole_size = prefix.size() + id_size + hash_size;

/// Not just any header: a server may store or show a User-Agent, in a form that the scrubber would not know.
bool may_carry(const SecretInfo& secret, std::string_view header) {
  const auto name = to_lower(header);
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  return name == "authorization" || std::ranges::count(secret.headers, name) > 0 ||
         std::ranges::any_of(std::array{"api-key", "apikey", "api_key", "token"}, has);
}

/// "user:password", if this is Basic authentication.
std::optional<std::string> basic_credentials(std::string_view value) {
  if (to_lower(value.substr(0, 6)) != "basic ") return std::nullopt;
  try {
    return from_base64(trim(value.substr(6)));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

/// The work on one request.
class StandIns::Swap {
 public:
  Swap(const StandIns& stand_ins, const machine::Origin& origin, const Destination& destination, bool is_tls)
      : stand_ins_(stand_ins),
        origin_(origin),
        is_tls_(is_tls),
        bound_(stand_ins.credentials_.bound_to(origin.owner, destination)) {}

  Task<Injection> run(http::Headers& headers) {
    http::Headers swapped;
    for (const auto& [name, value] : headers.fields()) {
      const auto basic = basic_credentials(value);
      if (basic.value_or(value).find(prefix) == std::string::npos) {
        swapped.add(name, value);
      } else if (!basic) {
        swapped.add(name, co_await swap_all(value, name));
      } else {
        const auto real = to_base64(co_await swap_all(*basic, name));
        if (!injection_.used.empty()) injection_.echoes.push_back({real, to_base64(*basic)});
        swapped.add(name, "Basic " + real);
      }
    }
    headers = std::move(swapped);

    for (const auto& secret : bound_) {
      const auto stand_in = stand_ins_.stand_in(origin_, secret->info);
      auto values = secret->contents.former;
      if (!secret->contents.value.empty()) values.push_back(secret->contents.value);
      for (const auto& value : values)
        std::ranges::move(echoes_of(value, stand_in), std::back_inserter(injection_.echoes));
    }
    co_return std::move(injection_);
  }

 private:
  Task<std::string> swap_all(std::string text, std::string_view header) {
    for (auto at = text.find(prefix); at != std::string::npos; at = text.find(prefix, at)) {
      auto secret = owner_of(std::string_view(text).substr(at, whole_size));
      // Another host's stand-in goes on as it is, as it would through a tunnel.
      if (std::ranges::none_of(bound_, [&](const Held& one) { return one == secret; })) {
        at += whole_size;
        continue;
      }
      require_allowed(secret->info, header);
      const auto fresh = co_await stand_ins_.credentials_.fresh(origin_.owner, secret);
      std::ranges::replace(bound_, secret, fresh);
      if (std::ranges::count(injection_.used, fresh) == 0) injection_.used.push_back(fresh);
      text.replace(at, whole_size, fresh->contents.value);
      at += fresh->contents.value.size();
    }
    co_return text;
  }

  Held owner_of(std::string_view given) const {
    for (const auto& secret : stand_ins_.credentials_.secrets().of(origin_.owner)) {
      if (given.substr(prefix.size(), id_size) != secret->info.id.str()) continue;
      const auto is_from = [&](const machine::Ancestor& boot) {
        const auto expected = stand_ins_.stand_in({boot.machine, origin_.owner, boot.boot}, secret->info);
        return given.size() == whole_size && CRYPTO_memcmp(given.data(), expected.data(), whole_size) == 0;
      };
      if (is_from({origin_.machine, origin_.boot})) return secret;
      if (std::ranges::any_of(origin_.ancestors, is_from)) return inherited(secret);
      fail(
          ErrorKind::forbidden,
          "this stand-in is stale: it is from an earlier start of this machine, or from another machine. A new command "
          "finds the current one in ${}; read it from there each time, and do not save it",
          secret->info.name);
    }
    fail(ErrorKind::forbidden,
         "this stand-in is stale: its secret was revoked. `roost secret ls` lists those that there are");
  }

  /// A copy may have been given fewer secrets than the machine whose stand-ins it still holds.
  Held inherited(const Held& secret) const {
    if (origin_.secrets && std::ranges::count(*origin_.secrets, secret->info.name) == 0)
      fail(ErrorKind::forbidden, "{} is not among this machine's secrets", secret->info.name);
    return secret;
  }

  void require_allowed(const SecretInfo& secret, std::string_view header) const {
    if (!is_tls_ && !secret.allow_http) {
      fail(ErrorKind::forbidden,
           "the secret {} does not go over plain HTTP; use https, or have an administrator set it with --allow-http",
           secret.name);
    }
    if (!may_carry(secret, header)) {
      fail(ErrorKind::forbidden,
           "the secret {0} does not go in the header {1}; `roost secret {2} {0} --header {1}` allows that", secret.name,
           printable(header, 60), secret.kind == identity::SecretKind::oauth ? "connect" : "set");
    }
  }

  const StandIns& stand_ins_;
  const machine::Origin& origin_;
  bool is_tls_;
  std::vector<Held> bound_;
  Injection injection_;
};

std::string StandIns::stand_in(const machine::Origin& origin, const SecretInfo& secret) const {
  const auto hash =
      credentials_.secrets().derive(fmt::format("stand-in {} {} {}", origin.machine, origin.boot, secret.id));
  return std::string(prefix) + secret.id.str() + to_hex(hash).substr(0, hash_size);
}

void StandIns::add_environment(machine::Environment& environment, const machine::Origin& origin) const {
  for (const auto& secret : credentials_.secrets().of(origin.owner)) {
    if (secret->info.hosts.empty() || secret->info.is_model_key()) continue;
    if (secret->info.kind == identity::SecretKind::github) continue;
    if (origin.secrets && std::ranges::count(*origin.secrets, secret->info.name) == 0) continue;
    environment[secret->info.name] = stand_in(origin, secret->info);
  }
}

void StandIns::authorize(http::Headers& headers, const machine::Origin& origin, const Repository& repository) const {
  if (headers.find("Authorization")) return;
  for (const auto& secret : credentials_.bound_to(origin.owner, repository.destination())) {
    if (secret->info.is_model_key()) continue;
    if (repository.secret.value_or(secret->info.name) != secret->info.name) continue;
    return headers.add("Authorization", "Basic " + to_base64(repository.user + ":" + stand_in(origin, secret->info)));
  }
}

Task<Injection> StandIns::inject(http::Headers& headers, const machine::Origin& origin, const Destination& destination,
                                 bool is_tls) const {
  co_return co_await Swap(*this, origin, destination, is_tls).run(headers);
}

}  // namespace roost::gateway
