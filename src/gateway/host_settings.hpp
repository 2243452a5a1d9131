#pragma once

#include "base/fd.hpp"
#include "image/image_store.hpp"

namespace roost::gateway {

/// Where this host keeps the settings of its package tools.
struct HostSettings {
  fs::path root = "/";
  std::function<std::optional<std::string>(const std::string&)> variable;
  std::function<std::optional<fs::path>(std::string_view)> find_program;
};

/// The registries that the host's own settings name. A tool that has no such setting gets `defaults`, which are the
/// image's. It reads the tools' files rather than run them, which would delay each start by a second or more.
image::Registries find_registries(const HostSettings& host, const image::Registries& defaults);

}  // namespace roost::gateway
