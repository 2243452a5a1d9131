#pragma once

#include "gateway/rule.hpp"

namespace roost::gateway {

struct Author {
  std::string name;
  std::string email;
};
BOOST_DESCRIBE_STRUCT(Author, (), (name, email))

/// Another repository on the same host, which the machine may fetch from.
struct Submodule {
  std::string path;         ///< Of its URL.
  bool is_trusted = false;  ///< Then it gets the credential too.
};
BOOST_DESCRIBE_STRUCT(Submodule, (), (path, is_trusted))

/// The Git repository that a machine was made for. It may fetch from it, and push one branch to it.
struct Repository {
  std::string url;                    ///< With no user or password.
  std::string user;                   ///< Goes with the secret, in Basic authentication.
  std::optional<std::string> secret;  ///< Without it, the oldest that is bound to the host, if there is one.
  std::string branch;
  bool reaches_private = false;
  std::optional<std::string> base;  ///< The branch that `branch` starts from, if not the repository's default.
  std::optional<Author> author;     ///< Of its commits.
  std::vector<Submodule> submodules;

  /// Throws `invalid` for a URL that the gateway cannot serve. The branch is left for the caller.
  static Repository parse(std::string_view url);

  Destination destination() const;

  /// Whether this is one of the requests that git makes for this repository, or to fetch a submodule.
  bool owns(const RequestLine& request) const;

  /// Whether it is one of those, and gets the credential.
  bool vouches_for(const RequestLine& request) const;
};
BOOST_DESCRIBE_STRUCT(Repository, (), (url, user, secret, branch, reaches_private, base, author, submodules))

}  // namespace roost::gateway
