#pragma once

// Old RAM over a newer disk restores without any error, and then destroys files. So a snapshot counts only with a seal,
// which is written after all else is on the device, and removed before any VMM opens those files again.

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine {

/// What a snapshot is good for.
struct SealTerms {
  std::int64_t generation = 0;  ///< Of the disk.
  std::string platform;         ///< The backend's fingerprint.
  std::vector<image::Digest> drives;
};
BOOST_DESCRIBE_STRUCT(SealTerms, (), (generation, platform, drives))

// These block.

void write_seal(const Files& files, const SealTerms& terms);

/// Why the snapshot cannot be used, if it cannot.
std::optional<std::string> check_seal(const Files& files, const SealTerms& terms);

void break_seal(const Files& files);
void discard_snapshot(const Files& files);

}  // namespace roost::machine
