#pragma once

#include "machine/host.hpp"

namespace roost::machine {

/// The disks of machines and checkpoints in the object store. Each has a folder and a key of its own, so one goes with
/// no regard to the others, and a host learns the keys of only those that it is given.
class Archives {
 public:
  using Derive = std::function<std::string(std::string_view label)>;

  Archives(store::Database& database, store::Buckets buckets, Derive derive)
      : database_(database), buckets_(std::move(buckets)), derive_(std::move(derive)) {}

  /// Releases those whose holder was never recorded.
  Task<> open();

  // `holder` is the id of a machine or a checkpoint, and so the name of its folder on a host.

  /// The disk must be at rest. An earlier copy stays whole beside it, until trim().
  Task<DiskCopy> save(Host& host, UserId owner, std::string holder) const;
  Task<> load(Host& host, std::string holder, DiskCopy copy) const;

  /// To a file of this host.
  Task<> extract(DiskCopy copy, fs::path file) const;

  /// Removes the chunks of earlier copies. No save() of that holder may be under way.
  Task<> trim(DiskCopy copy) const;

  /// It takes effect at the next sweep().
  static void release(store::Transaction& sql, const std::string& holder);

  /// Throws if the store is out of reach. What is left then goes at a later one.
  Task<> sweep();

 private:
  store::Locker locker_of(const std::string& folder) const;

  store::Database& database_;
  store::Buckets buckets_;
  Derive derive_;
  Mutex sweeping_;
};

}  // namespace roost::machine
