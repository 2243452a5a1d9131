#pragma once

#include <map>

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine {

/// `automatic` is always a virtual machine: Roost never falls back to weaker isolation by itself.
enum class BackendChoice { automatic, firecracker, qemu, container };

BackendChoice parse_backend(std::string_view text);

struct KvmVerdict {
  bool works = false;
  std::string reason;
};
BOOST_DESCRIBE_STRUCT(KvmVerdict, (), (works, reason))

struct KvmSupport {
  KvmVerdict qemu;
  std::optional<KvmVerdict> firecracker;  ///< If it is installed, and machines are not containers.

  bool has_firecracker() const { return firecracker && firecracker->works; }
  bool works() const { return qemu.works || has_firecracker(); }
};

/// KVM works if a real kernel boots on it within `patience`: /dev/kvm can open, and still be useless. The answer is
/// kept until the host restarts.
Task<KvmSupport> probe_kvm(BackendChoice choice, Duration patience, const image::ImageStore& images,
                           const image::ImageStore& cache);

/// The isolation that new machines get, and why.
struct IsolationReport : BackendInfo {
  std::string reason;
  std::vector<std::string> install;  ///< Shell commands that would give this host a better one.
};
BOOST_DESCRIBE_STRUCT(IsolationReport, (BackendInfo), (reason, install))

/// Throws if what was asked for cannot run here.
IsolationReport choose_backend(BackendChoice choice, const KvmSupport& kvm);

/// Every backend, since a machine keeps its own for as long as it has processes.
class Backends {
 public:
  /// A fleet's server runs no machine, and so needs no backend's programs.
  Backends(BackendChoice choice, const KvmSupport& kvm, const image::ImageStore& images, const image::ImageStore& cache,
           bool runs_machines = true);

  Backend& named(const std::string& name) const;
  const IsolationReport& chosen() const { return chosen_; }

  /// Where a stopped machine starts that last ran on `name`. A VM's disk moves to the VMM that is chosen now, unless
  /// the start is from a checkpoint, whose processes only their own can take up. A container's never moves.
  std::string for_start(const std::string& name, bool from_checkpoint) const;

 private:
  std::map<std::string, std::unique_ptr<Backend>> backends_;
  IsolationReport chosen_;
  bool has_firecracker_;
};

}  // namespace roost::machine
