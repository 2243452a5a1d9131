#pragma once

#include "base/async.hpp"
#include "base/file.hpp"
#include "memory/repository.hpp"

namespace roost::memory {

/// Objects from outside, held apart from a repository until they are known to be good.
class Quarantine {
 public:
  Quarantine(fs::path repository, const fs::path& scratch) : repository_(std::move(repository)), folder_(scratch) {}

  /// From the file's present offset. Throws `invalid` unless each object is well formed, and all that it names exists.
  Task<> take(const Fd& pack) const;

  // These block.

  Bytes size() const;

  /// The repository, as if they were in it.
  Repository open() const { return Repository(repository_, folder_.path()); }
  void admit() const;

 private:
  fs::path repository_;
  ScratchFolder folder_;
};

}  // namespace roost::memory
