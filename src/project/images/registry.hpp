#pragma once

#include "gateway/outbound.hpp"
#include "project/images/oci.hpp"

namespace roost::project {

/// [http://]HOST[:PORT]/NAME[:TAG][@DIGEST]
struct Reference {
  std::string origin;
  std::string name;
  std::string version;  ///< The digest if there is one, and else the tag.

  /// One with no host is looked for in `registry`, or else where this host's Docker or Podman would. Throws `invalid`.
  static Reference parse(std::string_view text, const std::optional<std::string>& registry);
};

/// The pulling half of the OCI distribution specification, for one image.
class Registry {
 public:
  struct Login {
    std::string username;
    identity::Secrets::Held secret;
  };

  Registry(const gateway::Outbound& outbound, UserId owner, Reference reference, std::optional<Login> login)
      : outbound_(outbound), owner_(std::move(owner)), reference_(std::move(reference)), login_(std::move(login)) {}

  Task<std::string> manifest();
  Task<> fetch(Descriptor blob, fs::path file);

 private:
  using Reply = std::unique_ptr<gateway::Outbound::Call>;

  Task<Reply> get(std::string path);
  Task<Reply> send(std::string url, std::string authorization);
  Task<> sign_in(std::string challenge);
  std::string password_for(const std::string& url) const;

  const gateway::Outbound& outbound_;
  UserId owner_;
  Reference reference_;
  std::optional<Login> login_;
  std::string authorization_;
};

/// Writes what `source` gives to a new file. Throws `too_large`, naming `what`, past the limit.
Task<> save(ByteSource& source, fs::path file, Bytes limit, std::string what);

}  // namespace roost::project
