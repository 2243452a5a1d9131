#pragma once

#include "project/github/submodules.hpp"
#include "project/services.hpp"

namespace roost::project {
namespace github {

struct ConnectionRequest {
  std::string host = "github.com";
  std::string token;
};
BOOST_DESCRIBE_STRUCT(ConnectionRequest, (), (host, token))

struct Connection {
  std::string host;
  std::string login;
  std::string name;
  std::string email;
  std::string secret;                  ///< The name of the one that holds the token.
  std::optional<std::string> problem;  ///< Why it does not work.
};
BOOST_DESCRIBE_STRUCT(Connection, (), (host, login, name, email, secret, problem))

struct RepositoryInfo {
  std::string name;  ///< "account/repository"
  std::string url;
  std::string default_branch;
  std::string description;
  bool is_private = false;
};
BOOST_DESCRIBE_STRUCT(RepositoryInfo, (), (name, url, default_branch, description, is_private))

struct Branch {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(Branch, (), (name))

/// One repository, and the means to ask about it.
struct Remote {
  Access access;
  Name name;
};

}  // namespace github

/// Users' connections to GitHub, one for each host. A connection is a secret of the kind `github`, which also holds
/// whose it is, so to remove either is to remove both.
class GitHub {
 public:
  explicit GitHub(const Services& services) : services_(services), client_(services.gateway) {}

  /// Asks GitHub whose token it is. It replaces the host's earlier connection.
  Task<github::Connection> connect(identity::Caller caller, github::ConnectionRequest request);
  Task<> disconnect(UserId owner, std::string host);

  /// Oldest first.
  std::vector<github::Connection> connections(const UserId& owner) const;

  /// Asks GitHub whether the token still works.
  Task<github::Connection> check(UserId owner, std::string host);

  /// The latest pushed to come first. `after` is the `next` of the page before.
  Task<store::Page<github::RepositoryInfo>> repositories(UserId owner, std::string host,
                                                         std::optional<std::string> after);
  Task<store::Page<github::Branch>> branches(UserId owner, std::string host, std::string repository,
                                             std::optional<std::string> after);

  /// Adds the commit identity, the secret and the submodules, if the owner is connected to the repository's host.
  Task<gateway::Repository> complete(UserId owner, gateway::Repository repository);

  bool is_connected(const UserId& owner, const gateway::Repository& repository) const;

  /// With the secret that git's requests get, which need not be a connection's. Throws `invalid` if there is none.
  github::Remote remote(const UserId& owner, const gateway::Repository& repository) const;

  github::Client& client() { return client_; }

 private:
  identity::Secrets::Held find(const UserId& owner, const gateway::Destination& site) const;
  identity::Secrets::Held require(const UserId& owner, std::string_view host) const;

  const Services& services_;
  github::Client client_;
};

}  // namespace roost::project
