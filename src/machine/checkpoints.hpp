#pragma once

#include <set>

#include "machine/record.hpp"

namespace roost::machine {

/// What a checkpoint's RAM is good for.
struct Processes {
  std::vector<Ancestor> boots;  ///< The last is the one that was copied.
  std::string platform;
  std::vector<image::Digest> volumes;
  bool has_memory = false;  ///< The memory disk was mounted, and so is part of the checkpoint.
};
BOOST_DESCRIBE_STRUCT(Processes, (), (boots, platform, volumes, has_memory))

/// A copy of a machine that never changes: its disk, and perhaps its RAM.
struct Checkpoint {
  CheckpointId id;
  UserId owner;
  std::string holder;  ///< What it goes with: the id of a machine or a project, an image's key, or `for_one_start`.
  std::string name;
  Time created_at;
  Bytes size;
  MachineId machine;
  std::string backend;
  Spec spec;
  image::Digest base;
  Outfit outfit;
  std::optional<Processes> processes;
};
BOOST_DESCRIBE_STRUCT(Checkpoint, (),
                      (id, owner, holder, name, created_at, size, machine, backend, spec, base, outfit, processes))

/// A fork's. Its files are moved into the machine that starts from it, and its RAM is never flushed.
inline constexpr std::string_view for_one_start = "once";

/// The rows and the folders of checkpoints. One that is released stays for as long as a machine is to start from it.
class Checkpoints {
 public:
  Checkpoints(store::Database& database, fs::path folder) : database_(database), folder_(std::move(folder)) {}

  /// Clears away what an earlier server left half done.
  Task<> open();

  Files files_of(const CheckpointId& id) const { return {folder_ / id.str()}; }

  /// `fill` writes the files. `check` is part of the transaction that records it. After a failure nothing is left.
  Task<Checkpoint> add(Checkpoint checkpoint, std::function<Task<>(Checkpoint&, Files)> fill,
                       std::function<void(store::Transaction&, Checkpoint&)> check);

  /// Also one that is released.
  static std::optional<Checkpoint> find(store::Transaction& sql, const CheckpointId& id);
  Task<std::optional<Checkpoint>> find(CheckpointId id) const;
  Task<std::vector<Checkpoint>> held_by(UserId owner, std::string holder) const;
  Task<std::vector<Checkpoint>> all() const;

  Task<> remove(CheckpointId id);
  Task<> keep_disk_only(Checkpoint checkpoint);

  // These three take effect on the files at the next sweep().
  static void release(store::Transaction& sql, const CheckpointId& id);
  static void release_all(store::Transaction& sql, std::string_view holder);

  /// Leaves only the root disk of each checkpoint that holds the owner's memory.
  static void strip_memory(store::Transaction& sql, const UserId& owner);

  /// Removes the files that no row speaks for. It throws no Error.
  Task<> sweep();

 private:
  store::Database& database_;
  fs::path folder_;
  std::set<std::string> in_the_making_;
  Mutex sweeping_;
};

}  // namespace roost::machine
