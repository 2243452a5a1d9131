#pragma once

// Git's smart HTTP protocol (gitprotocol-http). Git itself serves fetches. Pushes are read here, so that they can be
// checked and merged.

#include "http/server.hpp"
#include "memory/intake.hpp"

namespace roost::memory {

/// Who is at the other end.
struct Peer {
  std::optional<MachineId> machine;  ///< Without it, the owner.
  bool may_write = true;
  Folders folders;
  std::optional<Oid> earlier;  ///< As in Arrival.
  std::function<Task<>(const Reception&)> on_push;
};

fs::path view_of(const Vault& vault, const MachineId& machine);

/// `action` is what follows the repository in the path: info/refs, git-upload-pack or git-receive-pack. A push to main
/// must descend from it, as anywhere. One to refs/for/main is merged, and the files of one to refs/aside/main are kept.
Task<http::Response> serve_git(Vault& vault, const Kept& kept, Peer peer, http::Request& request, std::string action);

/// A response with the file's contents.
http::Response file_response(std::string_view media_type, Fd file);

/// The lines of git's protocol, up to the next flush. Throws `invalid`.
Task<std::vector<std::string>> read_packets(ByteSource& body);

}  // namespace roost::memory
