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

/// KVM works if a real kernel boots on it within a few seconds: /dev/kvm can open, and still be useless. The answer is
/// kept until the host restarts.
Task<KvmVerdict> probe_kvm(const image::ImageStore& images, const image::ImageStore& cache);

/// The isolation that new machines get, and why.
struct IsolationReport : BackendInfo {
  std::string reason;
};
BOOST_DESCRIBE_STRUCT(IsolationReport, (BackendInfo), (reason))

/// Every backend, since a machine keeps the one that it was made with.
class Backends {
 public:
  /// Throws if the chosen one cannot run here.
  Backends(BackendChoice choice, const KvmVerdict& kvm, const image::ImageStore& images,
           const image::ImageStore& cache);

  Backend& named(const std::string& name) const;
  const IsolationReport& chosen() const { return chosen_; }

 private:
  std::map<std::string, std::unique_ptr<Backend>> backends_;
  IsolationReport chosen_;
};

}  // namespace roost::machine
