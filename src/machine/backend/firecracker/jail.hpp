#pragma once

#include "base/process.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine::firecracker {

/// The descriptor that stays open while the jail has a process.
inline constexpr int process_lock = 3;

/// A file of the host, and its name in Firecracker's root.
struct Share {
  fs::path host;
  std::string name;
  bool writable = false;
};

/// Firecracker's root, as the host sees it.
fs::path root_of(const Files& files);

/// Makes that root afresh, and gives what runs Firecracker in it: with no network, no other process, no file but
/// `shares`, and never as root. Bubblewrap mounts the files, since they may lie on any file system. The rest is the
/// jailer's, which needs root; without root, bubblewrap does that too. It blocks.
Program make_jail(const Plan& plan, const std::vector<Share>& shares);

}  // namespace roost::machine::firecracker
