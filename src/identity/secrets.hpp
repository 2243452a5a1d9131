#pragma once

#include "base/fd.hpp"
#include "store/database.hpp"

namespace roost::identity {

/// A `model` key belongs to its model: it is in no list of secrets, and in no command's environment but a harness's.
/// A `shared` one is the key of a model that all may use, and goes with that model's requests alone.
/// A `github` token is in no environment at all: the gateway adds it to git's requests for a session's repository.
BOOST_DEFINE_ENUM_CLASS(SecretKind, value, oauth, aws, model, github, shared)

/// Where a secret may be sent.
struct Binding {
  std::vector<std::string> hosts;
  std::vector<std::string> headers;  ///< Besides those that usually carry a credential.
  bool allow_http = false;
};
BOOST_DESCRIBE_STRUCT(Binding, (), (hosts, headers, allow_http))

/// All that the API tells of a secret.
struct SecretInfo : Binding {
  SecretId id;
  std::string name;
  SecretKind kind = SecretKind::value;
  Time created_at;
  Time updated_at;
  std::optional<std::string> problem;  ///< Why it cannot be used.

  bool is_model_key() const { return kind == SecretKind::model || kind == SecretKind::shared; }
};
BOOST_DESCRIBE_STRUCT(SecretInfo, (Binding), (id, name, kind, created_at, updated_at, problem))

/// The part that is encrypted.
struct Contents {
  std::string value;
  Json renewal;                     ///< What its kind needs to get a new value.
  std::vector<std::string> former;  ///< The last values before this one, which may still be good, and still be echoed.
};
BOOST_DESCRIBE_STRUCT(Contents, (), (value, renewal, former))

/// It is not described, so it cannot be sent as JSON by mistake.
struct Secret {
  SecretInfo info;
  Contents contents;
};

/// Secrets, encrypted in the database under a key that is not. The cipher also covers each one's owner and binding, so
/// whoever can edit rows still cannot point a secret at another host.
class Secrets {
 public:
  using Held = std::shared_ptr<const Secret>;

  static store::Schema schema();

  /// Makes the key if there is none.
  Secrets(store::Database& database, const fs::path& key_file);

  Task<> open();

  /// Oldest first; and after those the installation's, which are the keys of shared models.
  std::vector<Held> of(const UserId& owner) const;
  Held find(const UserId& owner, std::string_view name) const;

  /// A secret that is replaced keeps its id.
  SecretInfo put(store::Transaction& sql, const UserId& owner, Secret secret);
  void remove(store::Transaction& sql, const UserId& owner, const std::string& name);

  /// For an owner whose rows are gone.
  void forget(const UserId& owner) { secrets_.erase(owner); }

  /// Does nothing if `old` was replaced or removed meanwhile.
  Task<> renew(UserId owner, Held old, Contents contents);

  /// 32 bytes that are always the same for `label`, and that only this installation can tell.
  std::string derive(std::string_view label) const;

 private:
  std::string seal(const UserId& owner, const Secret& secret) const;
  std::optional<Contents> unseal(const UserId& owner, const SecretInfo& info, std::string_view sealed) const;
  void remember(const UserId& owner, Secret secret);

  store::Database& database_;
  std::string key_;
  std::map<UserId, std::vector<Held>> secrets_;
};

/// The same as Secrets::derive(), before there is a database.
std::string derive_key(const fs::path& key_file, std::string_view label);

}  // namespace roost::identity
