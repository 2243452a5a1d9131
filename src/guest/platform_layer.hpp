#pragma once

// What Roost adds to a machine's root, such as the gateway's certificate. It lies in RAM, between the base image and
// the machine's own disk: so it is new at each start, takes no room on that disk, and gives way to the tenant's own
// edits.

#include <sys/types.h>

#include "base/fd.hpp"
#include "wire/messages.hpp"

namespace roost::guest {

inline constexpr const char* platform_layer = "/stage/platform";

class PlatformLayer {
 public:
  /// Does all that needs only the base image, so that a template holds it ready.
  void prepare(uid_t tenant_root);

  /// Before the overlay is mounted.
  void complete(const wire::Provision& provision);

  /// After it is. A bundle that update-ca-certificates has made hides ours, so it gets the authorities that it lacks.
  static void mend_tenants_bundle(const std::vector<std::string>& authorities);

 private:
  void add(const fs::path& path, std::string_view bytes, mode_t mode = 0644) const;
  void trust(const std::vector<std::string>& authorities) const;

  uid_t root_ = 0;
  std::uint32_t java_entries_ = 0;
};

/// The variables that point programs with a list of their own at the machine's.
std::map<std::string, std::string> trust_variables();

}  // namespace roost::guest
