#pragma once

// The OCI image format, and Docker's older forms of it.

#include "image/image_store.hpp"
#include "image/tree.hpp"

namespace roost::project {

struct Descriptor {
  std::string digest;  ///< "sha256:" and 64 hex digits.
  Bytes size;
  bool is_manifest = false;
};

/// Writes a blob to a file that does not exist yet, and stops at its size. The caller checks its digest.
using BlobFetcher = std::function<Task<>(Descriptor, fs::path)>;

/// Lays the layers of the image for x86-64 Linux into `root`, and gives its settings. `manifest` may be an index.
Task<image::Config> unpack_image(std::string manifest, BlobFetcher fetch, fs::path scratch, image::Tree& root);

/// The same, for the files of an OCI layout, or of what `docker save` writes.
Task<image::Config> unpack_layout(const image::Tree& layout, fs::path scratch, image::Tree& root);

}  // namespace roost::project
