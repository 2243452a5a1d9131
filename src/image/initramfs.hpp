#pragma once

// The two forms in which a machine gets this binary's roost-init. Neither touches the machine's disk, so an upgrade
// takes effect at its next start.

#include "image/image_store.hpp"

namespace roost::image {

const Digest& init_digest();

/// A file for the kernel to unpack: init and the modules.
Task<fs::path> make_initramfs(const ImageStore& cache, fs::path modules);

/// A folder for a container's root: init and its mount points.
Task<fs::path> make_container_root(const ImageStore& cache);

}  // namespace roost::image
