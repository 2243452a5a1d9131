#pragma once

#include "project/github/client.hpp"

namespace roost::project::github {

/// A repository's name on GitHub.
struct Name {
  std::string account;
  std::string repository;

  /// From "account/repository", which may have slashes around it and ".git" at its end.
  static std::optional<Name> parse(std::string_view path);

  std::string api_path() const { return fmt::format("/repos/{}/{}", account, repository); }
};

/// Adds the repository's submodules on its own host, also nested ones. If it throws, those found so far are there.
///
/// It asks GitHub and not a machine, so that no agent can add one. A stranger's repository could name the user's
/// private ones, so only those of the repository's own account are trusted with the credential.
Task<> add_submodules(Client& client, Access access, gateway::Repository& repository);

}  // namespace roost::project::github
