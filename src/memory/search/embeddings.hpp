#pragma once

#include "gateway/outbound.hpp"
#include "identity/accounts.hpp"
#include "usage/ledger.hpp"

namespace roost::memory {

struct EndpointRequest {
  std::string url;    ///< The base, such as http://localhost:11434/v1.
  std::string model;  ///< As its provider knows it.
  std::string key;
};
BOOST_DESCRIBE_STRUCT(EndpointRequest, (), (url, model, key))

struct Endpoint {
  std::string url;
  std::string model;
  bool has_key = false;
  bool reaches_private = false;  ///< An administrator gave it.

  /// Vectors can be compared only if this is the same.
  std::string maker() const { return url + " " + model; }
};
BOOST_DESCRIBE_STRUCT(Endpoint, (), (url, model, has_key, reaches_private))

/// Each user's OpenAI-compatible embeddings endpoint.
class Embeddings {
 public:
  static store::Schema schema();

  Embeddings(store::Database& database, identity::Secrets& secrets, const gateway::Outbound& outbound,
             usage::Ledger& ledger)
      : database_(database), secrets_(secrets), outbound_(outbound), ledger_(ledger) {}

  Task<std::optional<Endpoint>> load(UserId owner) const;
  Task<Endpoint> set(identity::Caller caller, EndpointRequest request);
  Task<> remove(UserId owner);

  /// A packed vector for each text. Throws `invalid` if the endpoint refuses those texts, and otherwise `unavailable`.
  Task<std::vector<std::string>> embed(UserId owner, Endpoint endpoint, std::vector<std::string> texts) const;

 private:
  store::Database& database_;
  identity::Secrets& secrets_;
  const gateway::Outbound& outbound_;
  usage::Ledger& ledger_;
};

}  // namespace roost::memory
