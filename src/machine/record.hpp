#pragma once

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"
#include "machine/spec.hpp"
#include "machine/wake.hpp"
#include "store/database.hpp"

namespace roost::machine {

/// A boot, perhaps of another machine, whose processes live on in a copy.
struct Ancestor {
  MachineId machine;
  BootId boot;
};
BOOST_DESCRIBE_STRUCT(Ancestor, (), (machine, boot))

/// What its image and its project add to a machine.
struct Outfit : image::Config {
  std::optional<std::vector<std::string>> secrets;  ///< If given, it has stand-ins for these alone.
  std::optional<ProjectId> project;
  bool has_tools = true;  ///< It may call its owner's tool servers.
};
BOOST_DESCRIBE_STRUCT(Outfit, (image::Config), (secrets, project, has_tools))

/// A disk in the object store.
struct DiskCopy {
  std::string folder;
  std::string manifest;
  Bytes size;
  Bytes sent;  ///< What the store lacked of it.
  std::int64_t generation = 0;
  Time time;  ///< It has all that was written until then.
};
BOOST_DESCRIBE_STRUCT(DiskCopy, (), (folder, manifest, size, sent, generation, time))

/// A machine's row.
struct Record {
  MachineId id;
  UserId owner;
  std::string backend;
  Spec spec;
  image::Digest base;  ///< Pinned for the machine's life: its disk is an overlay on exactly this.
  Time created_at;
  std::optional<Time> expires_at;

  Outfit outfit;
  std::optional<CheckpointId> source;  ///< Its next start is from this, in place of its own disk.

  State state = State::stopped;
  std::string reason;  ///< Why it is in that state.
  Time changed_at;
  bool pausing = false;

  /// How many times the disk has been opened. At 0 it does not exist yet.
  std::int64_t generation = 0;
  std::optional<BootId> boot;

  // These belong to this boot. The host may have changed since, while the machine ran on.
  std::vector<image::Digest> volumes;
  std::string platform;  ///< The backend's fingerprint.
  std::optional<Isolation> isolation;
  std::vector<Ancestor> ancestors;
  std::optional<Wake> wake;  ///< Its last under this server. It is not stored.

  /// Raised by each server that takes the machine over. A write with an older one is refused.
  std::int64_t epoch = 0;

  std::string worker;  ///< Which has its files. Empty if this host has them, or none.
  std::optional<DiskCopy> copy;

  bool has_own_disk() const { return generation > 0 && !source; }
  std::vector<image::Digest> drives() const;
  bool is_copied() const { return copy && copy->generation == generation; }
};

// Only what a host needs to know.
BOOST_DESCRIBE_STRUCT(Record, (), (id, backend, spec, base, source, generation, boot, volumes, platform))

store::Schema schema();

void insert_record(store::Transaction& sql, const Record& record);
void update_record(store::Transaction& sql, const Record& record);
void delete_record(store::Transaction& sql, const Record& record);

struct PastWake : Wake {
  Time time;
};
BOOST_DESCRIBE_STRUCT(PastWake, (Wake), (time))

// The last ten of each machine are kept.
void record_wake(store::Transaction& sql, const Record& record);
void record_first_byte(store::Transaction& sql, const Record& record);

/// Newest first.
std::vector<PastWake> past_wakes(store::Transaction& sql, const MachineId& machine);

/// Takes over every machine.
std::vector<Record> claim_records(store::Transaction& sql);

}  // namespace roost::machine
