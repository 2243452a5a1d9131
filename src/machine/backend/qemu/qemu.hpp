#pragma once

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine {

/// QEMU's `microvm`, with KVM or emulated. Its RAM is a shared file, so a snapshot has only the devices to save.
std::unique_ptr<Backend> make_qemu_backend(Isolation isolation, const image::ImageStore& images,
                                           const image::ImageStore& cache);

}  // namespace roost::machine
