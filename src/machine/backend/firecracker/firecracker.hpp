#pragma once

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine {

/// Firecracker, which needs KVM. A restored VM maps its snapshot's RAM file privately, so machines share their
/// template's pages, and a snapshot has only the pages that changed to write.
std::unique_ptr<Backend> make_firecracker_backend(const image::ImageStore& images, const image::ImageStore& cache);

/// `firecracker` or `jailer`, or an error that says how to install them.
fs::path require_firecracker_program(std::string_view name);

/// Shell commands that install an official release.
std::vector<std::string> firecracker_install_commands();

}  // namespace roost::machine
