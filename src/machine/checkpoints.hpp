#pragma once

#include <set>

#include "base/turns.hpp"
#include "machine/archives.hpp"
#include "machine/hosts.hpp"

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
  std::string worker;            ///< As a machine's.
  std::optional<DiskCopy> copy;  ///< In a fleet.
};
BOOST_DESCRIBE_STRUCT(Checkpoint, (),
                      (id, owner, holder, name, created_at, size, machine, backend, spec, base, outfit, processes,
                       worker, copy))

/// A fork's. Its files are moved into the machine that starts from it, and its RAM is never flushed.
inline constexpr std::string_view for_one_start = "once";

/// The rows and the folders of checkpoints. One that is released stays for as long as a machine is to start from it.
class Checkpoints {
 public:
  Checkpoints(store::Database& database, const Hosts& hosts, Archives& archives)
      : database_(database), hosts_(hosts), archives_(archives) {}

  /// Clears away what an earlier server left half done.
  Task<> open();

  /// Where its disk can be read on this host: in its own folder, or else in `scratch`.
  Task<fs::path> disk_of(Checkpoint checkpoint, fs::path scratch) const;

  /// Sees that the host has its files. False if it could get only the disk.
  Task<bool> bring(Checkpoint checkpoint, Host& host);

  /// Lends `use` the id of a folder that is no checkpoint's, and sweeps it away afterwards.
  Task<> borrow_folder(std::function<Task<>(CheckpointId)> use);

  /// `fill` writes the files, on the checkpoint's worker. `check` is part of the transaction that records it. After a
  /// failure nothing is left.
  Task<Checkpoint> add(Checkpoint checkpoint, std::function<Task<>(Checkpoint&)> fill,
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
  Task<> copy_out(Checkpoint& checkpoint);
  Task<> sweep_hosts();

  store::Database& database_;
  const Hosts& hosts_;
  Archives& archives_;
  std::set<std::string> in_the_making_;
  Mutex sweeping_;
  Turns bringing_;
};

}  // namespace roost::machine
