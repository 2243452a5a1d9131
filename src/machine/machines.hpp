#pragma once

#include "machine/backends.hpp"
#include "machine/housekeeper.hpp"

namespace roost::machine {

/// All the machines of this host.
class Machines {
 public:
  struct Parts {
    fs::path folder;
    fs::path checkpoints_folder;
    store::Database& database;
    const image::ImageStore& images;
    const image::ImageStore& cache;
    image::Volumes& volumes;
    const Backends& backends;
  };

  Machines(const Parts& parts, const Policy& policy, const Hooks& hooks);

  /// Takes over what an earlier server left. It returns at once; a machine's first use waits for its recovery.
  Task<> open();

  /// Makes a machine and starts it. If it cannot start, nothing is left of it.
  Task<std::shared_ptr<Machine>> create(UserId owner, Spec spec);

  /// Writes beside a new machine's row.
  using Preparation = std::function<void(store::Transaction&, const Record&)>;

  /// Runs the image's start and ready commands in a machine like `spec`, and keeps its running state for the owner's
  /// later ones of that size. It throws what they printed if they fail, and leaves no machine.
  Task<> keep_running_state(UserId owner, Spec spec, image::Image image, Preparation preparation = {});

  /// The digests of the images and volumes that machines, checkpoints and users need.
  Task<std::set<std::string>> needed_blobs();

  /// A spare is wasted on a record that is only a check, or whose machine will start from a project's disk.
  enum class Spare { wanted, unwanted };

  /// For a caller that makes a machine in a transaction of its own: the record is checked first, and then inserted. The
  /// machine is stopped, and has no files until it starts.
  Task<Record> prepare(UserId owner, Spec spec, Spare spare = Spare::wanted);
  void insert(store::Transaction& sql, const Record& record);

  /// Like prepare(), from an image that need not have a name.
  Task<Record> prepare(UserId owner, Spec spec, image::Image image, Spare spare = Spare::wanted);

  /// Like prepare(), for a fork of the machine as it is now, or of one of its checkpoints.
  Task<Record> prepare_fork(std::shared_ptr<Machine> parent, std::optional<CheckpointId> checkpoint);

  /// Like prepare(), for a copy of a checkpoint, whose machine may be gone.
  Record prepare_copy(const Checkpoint& checkpoint) const;

  /// Of the size for which the image's running state is kept, if it is.
  Task<Spec> usual_spec(UserId owner, std::string image);

  /// Inserts a prepared machine and starts it. If it cannot start, nothing is left of it.
  Task<std::shared_ptr<Machine>> launch(Record record, Preparation preparation = {},
                                        Patience patience = Patience::some);

  const fs::path& folder() const { return parts_.folder; }
  Checkpoints& checkpoints() { return checkpoints_; }
  wire::Provision provision() const { return hooks_.provision(); }

  /// Null if there is none, or it is someone else's.
  std::shared_ptr<Machine> find(const UserId& owner, const MachineId& id) const;
  std::shared_ptr<Machine> get(const UserId& owner, const MachineId& id) const;
  std::vector<MachineInfo> list(const UserId& owner) const;

  /// The one that new machines run on.
  std::string backend() const { return parts_.backends.chosen().backend; }
  const Capacity& capacity() const { return capacity_; }
  int spares() const { return spares_.ready(); }

  /// Lets go of a spare that takes after somebody's machine.
  void expect_usual_machines();

  /// Everyone's, and for a moment those that were removed. Any wait may change it.
  const MachineMap& all() const { return machines_; }
  const WakeMetrics& wake_metrics() const { return metrics_; }

  enum class Farewell { put_to_sleep, leave_running };
  Task<> close(Farewell farewell);

 private:
  void add(Record record);
  Record new_record(const UserId& owner, const Spec& spec, const image::Digest& base,
                    const std::optional<MachineId>& id = {}) const;

  Parts parts_;
  Policy policy_;
  const Hooks& hooks_;
  MachineMap machines_;
  Checkpoints checkpoints_{parts_.database, parts_.checkpoints_folder};
  Launcher launcher_{parts_.images, parts_.cache};
  Capacity capacity_{machines_, policy_, parts_.folder};
  Housekeeper housekeeper_{machines_, capacity_, policy_};
  Spares spares_{{parts_.folder, parts_.backends, launcher_, capacity_, hooks_}, policy_.spares};
  WakeMetrics metrics_;
  Scope housekeeping_;
  Scope background_;
  Services services_{parts_.folder, parts_.database, parts_.volumes, checkpoints_, parts_.backends, launcher_,
                     spares_,       metrics_,        capacity_,      hooks_,       background_};
};

}  // namespace roost::machine
