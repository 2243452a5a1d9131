#pragma once

#include <memory>

#include "image/volumes.hpp"
#include "machine/hooks.hpp"
#include "machine/metrics.hpp"
#include "machine/spares.hpp"

namespace roost::machine {

/// What all machines share.
struct Services {
  store::Database& database;
  image::Volumes& volumes;
  Checkpoints& checkpoints;
  Archives& archives;
  const Backends& backends;
  const Hosts& hosts;
  Spares& spares;
  WakeMetrics& metrics;
  const Policy& policy;
  const Hooks& hooks;
  Scope& background;
};

/// Of its disk, in the object store.
struct CopyInfo {
  Time time;
  bool is_current = false;
  Bytes size;
  Bytes sent;  ///< What the store lacked of it.
};
BOOST_DESCRIBE_STRUCT(CopyInfo, (), (time, is_current, size, sent))

struct MachineInfo : Spec, BackendInfo {
  MachineId id;
  State state = State::stopped;
  std::string reason;
  std::string image_digest;
  Time created_at;
  Time changed_at;
  std::optional<Time> expires_at;
  std::optional<Wake> wake;  ///< Its last, if that was under this server.
  std::optional<std::string> worker;
  std::optional<CopyInfo> copy;
};
BOOST_DESCRIBE_STRUCT(MachineInfo, (Spec, BackendInfo),
                      (id, state, reason, image_digest, created_at, changed_at, expires_at, wake, worker, copy))

/// While one exists, its machine is not idle.
using Hold = std::shared_ptr<const void>;

/// A command that merely runs does not keep a machine awake whose agent waits for a person. A request does.
enum class Need { request, command };

/// A way into a running machine. A pause or a stop that someone asks for can still end it.
struct Access {
  Hold hold;
  std::shared_ptr<Guest> guest;
  BootId boot;
};

enum class SleepCause { request, idle, host_ram, host_disk, server_down, quota, budget, drain };

/// Whether a wake waits a while for the host to have RAM.
enum class Patience { none, some };

/// One machine's lifecycle. Changes of state take turns, and each runs to its end even if its caller is cancelled.
class Machine : public std::enable_shared_from_this<Machine> {
 public:
  Machine(Services& services, Record record);

  const Record& record() const { return record_; }
  Host& host() const { return services_.hosts.named(record_.worker); }

  /// The room that it takes on its host, if it is there.
  std::optional<Bytes> size_of(Part part) const { return host().size_of(record_.id.str(), part); }

  /// Of its files, or else of its disk in the object store.
  Bytes stored_size() const;

  /// What a silent worker has is not known.
  bool may_have_memory() const {
    return size_of(Part::memory) ||
           (host().standing() >= Standing::silent && record_.spec.memory != MemoryAccess::none);
  }
  MachineInfo info() const;
  Hold hold(Need need = Need::request);

  /// Says whether its agent waits for a person.
  void set_waiting(bool is_waiting);

  /// What the host adds to the environment of a command in that boot.
  Environment environment(const BootId& boot) const;

  /// Wakes or starts it. Throws `busy` or `no_space` if the host has no room, and `busy` if its owner has none.
  Task<Access> use(Patience patience = Patience::some);

  /// Wakes it for a use that is about to come.
  Task<> anticipate();

  /// A command that was started or taken up at `since` has printed something, or ended.
  void note_output(Clock::time_point since);

  /// For work that was under way in `boot`. It waits while the host has no room, and while the machine is paused
  /// because someone asked for that or the need does not count. Throws `gone` once those processes no longer exist.
  Task<Access> rejoin(BootId boot, Need need = Need::request);

  /// For a chore that must neither wake it nor keep it awake. Nothing unless it runs.
  std::optional<Access> link() const;

  /// Lets rejoin() wake it after all: someone has a use for it again.
  void allow_wake();

  /// Pauses it. A backend that would keep its RAM stops it instead, if the cause is that the RAM must be freed.
  Task<> sleep(SleepCause cause);
  Task<> stop(std::string reason);
  Task<> stop_if_paused(std::string reason);
  Task<> remove(std::string reason);

  /// Stops it, moves its disk to the object store, and frees its folder.
  Task<> archive(std::string reason);

  /// The same as a chore: it gives way to any use, and throws `busy` unless all of its memory is saved.
  Task<> archive_if_unused(std::string reason);

  /// In a fleet: whether it is at rest with a disk that the object store lacks.
  bool needs_copy() const;

  /// Sends that there, unless something else needs the machine first. It throws no Error.
  Task<> keep_copy();

  /// One try to get it off a worker that has been draining for that long.
  Task<> evacuate(Duration waited, Duration drain_time);

  /// Removes what it has left on a host where it no longer is.
  Task<> clear_off(Host& former);

  /// A copy of it as it is, with its processes if the backend can keep them. It goes on afterwards.
  Task<Checkpoint> checkpoint(std::string holder, std::string name);

  /// Copies its two disks, as they would be after a stop, and goes on. Gives the record that goes with the copies.
  Task<Record> copy_disks(Files target);

  /// Ends its processes, and starts it from one of its checkpoints.
  Task<> restore(CheckpointId checkpoint);

  /// What went wrong with its image's start or ready command at its last start.
  const std::optional<std::string>& startup_failure() const { return startup_failure_; }

  /// Stops it and removes its memory disk, or keeps that for the owner if it is not `is_saved`.
  Task<> give_up_memory(std::string reason, bool is_saved);

  /// At the server's start: adopts what still runs, and cleans up after what was interrupted.
  Task<> recover();

  /// At the server's end: lets go of the channel, and leaves the machine as it is.
  Task<> abandon();

  bool takes_ram() const;
  bool occupies(const Host& one) const {
    return waking_on_ != nullptr ? waking_on_ == &one : takes_ram() && record_.worker == one.name();
  }
  bool may_write() const { return waking_on_ != nullptr || record_.state == State::running; }
  bool is_idle() const { return !is_held() && !busy_ && !transitions_.is_locked(); }

  /// Whether it sleeps because of its owner's budget. Its lifetime stands still meanwhile.
  bool waits_for_budget() const;
  Clock::time_point last_used() const { return last_used_; }

  /// Asks the guest how hard it has worked since the last call. False if there is no earlier sample to compare with.
  Task<bool> sample_load();

 private:
  struct LoadSample {
    Clock::time_point time;
    std::chrono::microseconds used;
  };

  /// For requests that write out all that the guest has cached.
  static constexpr Duration sync_patience = 120s;

  Origin origin_in(const BootId& boot) const;
  bool is_held() const { return holds_ > 0 || (commands_ > 0 && !is_waiting_); }
  Backend& backend() const { return services_.backends.named(record_.backend); }
  bool has_snapshots() const { return backend().info().capabilities.frees_ram_when_paused; }
  Task<std::optional<std::string>> snapshot_flaw() { return host().call(order::FindFlaw{{record_}}); }

  /// A copy to the object store that is under way gives way.
  Task<Mutex::Guard> take_turn();

  Task<> until_claimed();

  // Each of these needs the turn.
  Task<> wake(Clock::time_point deadline, WakeTimer timer);
  Task<Host*> await_room(Clock::time_point deadline);
  Task<> resume(WakeTimer& timer);
  Task<> start(WakeTimer& timer);
  Task<Platform> choose_platform();
  Task<> prepare_memory(const Record& next);
  Task<std::shared_ptr<Guest>> take_over(Woken woken, const Record& next, WakeTimer& timer);
  Task<std::shared_ptr<Guest>> start_from_disk(Record& next, std::shared_ptr<Guest> spare, WakeTimer& timer);
  Task<> run_with(std::shared_ptr<Guest> guest, Record next);
  Task<> copy_into(Checkpoint& checkpoint);
  Task<> copy_parts(CheckpointId target, std::vector<Part> parts);
  Task<> choose_source(const Checkpoint& checkpoint);
  Task<std::shared_ptr<Guest>> start_from_source(Record& next, WakeTimer& timer);
  Task<bool> has_lost_its_disk();
  Task<> fall_back();
  Task<> arrive();
  Task<> move_to(Host& target);
  Task<> clear_folder(Host& host) const;
  Task<> copy_out();
  Task<> put_away(std::string reason);
  Task<> hand_over_memory(std::string reason, bool is_saved);
  Task<> pause(std::string reason);
  Task<> shut_down(std::string reason);
  Task<> end(std::string reason);
  Task<> notice_loss();
  Task<> erase(std::string reason);
  Task<> reconcile(std::string_view loss);
  Task<> disconnect();
  Task<> record_rest(State state, std::string reason);
  Task<> save(Record record, bool announce);

  static Task<> watch(std::shared_ptr<Machine> self, std::shared_ptr<Guest> guest, BootId boot);
  static Task<> start_up(std::shared_ptr<Machine> self, Access access);
  Task<> relay_limits(Guest& guest);
  static Task<> trim_copy(std::shared_ptr<Machine> self);
  static Task<> copy_soon(std::shared_ptr<Machine> self);

  Services& services_;
  Record record_;
  std::shared_ptr<Guest> guest_;
  Mutex transitions_;
  Mutex copying_;
  Condition changed_;

  bool recovered_ = false;
  bool abandoned_ = false;
  Host* waking_on_ = nullptr;
  int claims_ = 0;  ///< How many wait in take_turn().
  bool is_copy_failing_ = false;
  bool paused_on_request_ = false;
  int starting_up_ = 0;
  std::optional<std::string> startup_failure_;
  std::string last_end_;  ///< Why the last boot ended.

  int holds_ = 0;
  int commands_ = 0;
  bool is_waiting_ = false;
  bool busy_ = false;
  Clock::time_point last_used_ = Clock::now();
  Clock::time_point woken_at_;
  std::optional<LoadSample> load_;
};

}  // namespace roost::machine
