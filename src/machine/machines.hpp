#pragma once

#include "machine/backends.hpp"
#include "machine/housekeeper.hpp"

namespace roost::machine {

/// All the machines of this server.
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
    store::Buckets buckets;
    Archives::Derive derive;
    Fleet* fleet = nullptr;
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

  /// Newest first, from those made before that time and id.
  using Place = std::pair<Time, std::string>;
  std::vector<MachineInfo> list(const UserId& owner, const Place& before = {Time::max(), ""},
                                std::size_t limit = std::numeric_limits<std::size_t>::max()) const;

  /// The one that new machines run on.
  std::string backend() const { return parts_.backends.chosen().backend; }
  const Hosts& hosts() const { return hosts_; }

  /// This host's own.
  const Capacity& capacity() const { return local_.capacity(); }

  /// Removes released archives. It throws if the object store is out of reach.
  Task<> sweep_archives() { return archives_.sweep(); }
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
  void forget(const Machine& machine);
  Task<> keep_sweeping();
  Record new_record(const UserId& owner, const Spec& spec, const image::Digest& base,
                    const std::optional<MachineId>& id = {}) const;

  Parts parts_;
  Policy policy_;
  const Hooks& hooks_;
  MachineMap machines_;
  std::map<UserId, std::map<Place, Machine*, std::greater<>>> by_owner_;
  LocalHost local_{
      {parts_.folder, parts_.checkpoints_folder, parts_.images, parts_.cache, parts_.backends, parts_.buckets},
      policy_};
  Hosts hosts_{local_, parts_.fleet};
  Archives archives_{parts_.database, parts_.buckets, parts_.derive};
  Checkpoints checkpoints_{parts_.database, hosts_, archives_};
  Housekeeper housekeeper_{machines_, hosts_, policy_, [this](const Machine& machine) { forget(machine); }};
  Spares spares_{{parts_.folder, parts_.backends, local_.crew()->launcher(), local_.capacity(), hooks_},
                 hosts_.is_fleet() ? 0 : policy_.spares};
  WakeMetrics metrics_;
  Scope housekeeping_;
  Scope background_;
  Services services_{parts_.database, parts_.volumes, checkpoints_, archives_, parts_.backends, hosts_,
                     spares_,         metrics_,       policy_,      hooks_,    background_};
};

}  // namespace roost::machine
