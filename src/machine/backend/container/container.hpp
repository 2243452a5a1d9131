#pragma once

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine {

/// runc: native speed, on the host's own kernel. It needs root, and a paused machine is only frozen.
std::unique_ptr<Backend> make_container_backend(const image::ImageStore& cache);

/// Throws if this host or user cannot run containers.
void require_container_support();

}  // namespace roost::machine
