#pragma once

#include <functional>
#include <optional>

#include "image/image_store.hpp"

namespace roost::image {

inline constexpr const char* default_image = "default";

using Progress = std::function<void(std::string_view)>;

/// Sees that `store` has the default image and the kernel. It takes them from `seed` if that has them, and otherwise
/// builds them from Debian 13's packages, which needs no root. Blocks, for a minute or two if it builds.
void ensure_defaults(const ImageStore& store, const std::optional<ImageStore>& seed, const Progress& progress);

}  // namespace roost::image
