#pragma once

// What the server asks of the host that has a machine's files. Each order is a plain value, so that it can travel to a
// worker, and names its reply. They are a released protocol: servers and workers are upgraded one at a time.

#include "machine/guest.hpp"
#include "machine/record.hpp"
#include "store/chunks.hpp"

namespace roost::machine {

/// By their files' names.
BOOST_DEFINE_ENUM_CLASS(Part, disk, memory, ram, state)

/// What is in the folder of a machine or a checkpoint.
struct Holdings {
  std::map<std::string, Bytes> parts;  ///< The room that each takes.
  bool is_alive = false;

  std::optional<Bytes> size_of(Part part) const {
    const auto found = parts.find(to_string(part));
    return found != parts.end() ? std::optional(found->second) : std::nullopt;
  }
};
BOOST_DESCRIBE_STRUCT(Holdings, (), (parts, is_alive))

struct Platform : BackendInfo {
  std::string fingerprint;
};
BOOST_DESCRIBE_STRUCT(Platform, (BackendInfo), (fingerprint))

struct Woken {
  Wake phases;
  std::shared_ptr<Guest> guest;  ///< It does not travel. A worker lets go of it, and the server connects anew.
};
BOOST_DESCRIBE_STRUCT(Woken, (), (phases))

namespace order {

using wire::Done;

/// `repeats` says that it may be sent again if its reply is lost. One that `changes` nothing can be cancelled.
struct OnFolder {
  static constexpr bool repeats = true;
  static constexpr bool changes = true;
  using Reply = Done;

  std::string folder;  ///< The id of a machine or a checkpoint.

  const std::string& subject() const { return folder; }
};
BOOST_DESCRIBE_STRUCT(OnFolder, (), (folder))

struct OnMachine {
  static constexpr bool repeats = true;
  static constexpr bool changes = true;
  using Reply = Done;

  Record machine;

  const std::string& subject() const { return machine.id.str(); }
};
BOOST_DESCRIBE_STRUCT(OnMachine, (), (machine))

struct Measure : OnFolder {
  static constexpr std::string_view type = "measure";
  using Reply = Holdings;
};
BOOST_DESCRIBE_STRUCT(Measure, (OnFolder), ())

/// The end of its console, as last_words() gives it.
struct ReadConsole : OnFolder {
  static constexpr std::string_view type = "read-console";
  using Reply = std::string;
};
BOOST_DESCRIBE_STRUCT(ReadConsole, (OnFolder), ())

/// What it would start on.
struct ChoosePlatform : OnMachine {
  static constexpr std::string_view type = "choose-platform";
  using Reply = Platform;
};
BOOST_DESCRIBE_STRUCT(ChoosePlatform, (OnMachine), ())

/// Whether its backend can take up a snapshot of that platform.
struct CheckPlatform : OnMachine {
  static constexpr std::string_view type = "check-platform";
  using Reply = bool;
  std::string platform;
};
BOOST_DESCRIBE_STRUCT(CheckPlatform, (OnMachine), (platform))

/// Why its paused processes cannot go on, if they cannot.
struct FindFlaw : OnMachine {
  static constexpr std::string_view type = "find-flaw";
  using Reply = std::optional<std::string>;
};
BOOST_DESCRIBE_STRUCT(FindFlaw, (OnMachine), ())

// The next three are those of Launcher.

struct Start : OnMachine {
  static constexpr std::string_view type = "start";
  static constexpr bool repeats = false;
  using Reply = Woken;
  wire::Provision provision;
};
BOOST_DESCRIBE_STRUCT(Start, (OnMachine), (provision))

/// It breaks the seal first.
struct Resume : OnMachine {
  static constexpr std::string_view type = "resume";
  static constexpr bool repeats = false;
  using Reply = Woken;
};
BOOST_DESCRIBE_STRUCT(Resume, (OnMachine), ())

struct Revive : OnMachine {
  static constexpr std::string_view type = "revive";
  static constexpr bool repeats = false;
  using Reply = Woken;
  std::string source;  ///< The folder that has the RAM.
  BootId former;
  wire::Provision provision;
};
BOOST_DESCRIBE_STRUCT(Revive, (OnMachine), (source, former, provision))

/// Leaves a snapshot with no seal, and no process.
struct Save : OnMachine {
  static constexpr std::string_view type = "save";
  static constexpr bool repeats = false;
};
BOOST_DESCRIBE_STRUCT(Save, (OnMachine), ())

struct Seal : OnMachine {
  static constexpr std::string_view type = "seal";
};
BOOST_DESCRIBE_STRUCT(Seal, (OnMachine), ())

/// Ends its processes, and leaves its files.
struct Destroy : OnMachine {
  static constexpr std::string_view type = "destroy";
};
BOOST_DESCRIBE_STRUCT(Destroy, (OnMachine), ())

/// The same, and leaves only its disks.
struct End : OnMachine {
  static constexpr std::string_view type = "end";
  bool flushes = true;
};
BOOST_DESCRIBE_STRUCT(End, (OnMachine), (flushes))

/// The same, and leaves nothing.
struct Erase : OnFolder {
  static constexpr std::string_view type = "erase";
  std::optional<std::string> backend;  ///< If it is known.
};
BOOST_DESCRIBE_STRUCT(Erase, (OnFolder), (backend))

struct RemoveParts : OnFolder {
  static constexpr std::string_view type = "remove-parts";
  std::vector<Part> parts;
};
BOOST_DESCRIBE_STRUCT(RemoveParts, (OnFolder), (parts))

/// Into a new checkpoint's folder, those parts that it has. With `halts`, also the state of its running VMM.
struct CopyParts : OnMachine {
  static constexpr std::string_view type = "copy-parts";
  static constexpr bool repeats = false;
  CheckpointId target;
  std::vector<Part> parts;
  bool halts = false;
};
BOOST_DESCRIBE_STRUCT(CopyParts, (OnMachine), (target, parts, halts))

/// Gives the room that its files take.
struct Flush : OnFolder {
  static constexpr std::string_view type = "flush";
  using Reply = Bytes;
  bool with_ram = true;
};
BOOST_DESCRIBE_STRUCT(Flush, (OnFolder), (with_ram))

/// Puts a checkpoint's disks in place, or with `moves`, all of those parts.
struct LayOut : OnMachine {
  static constexpr std::string_view type = "lay-out";
  CheckpointId checkpoint;
  std::vector<Part> parts;
  bool moves = false;
};
BOOST_DESCRIBE_STRUCT(LayOut, (OnMachine), (checkpoint, parts, moves))

/// Its disk, to the object store.
struct Pack : OnFolder {
  static constexpr std::string_view type = "pack";
  static constexpr bool changes = false;
  using Reply = store::Packed;
  store::Locker locker;
};
BOOST_DESCRIBE_STRUCT(Pack, (OnFolder), (locker))

/// And back. The disk appears whole or not at all.
struct Unpack : OnFolder {
  static constexpr std::string_view type = "unpack";
  store::Locker locker;
  std::string manifest;
};
BOOST_DESCRIBE_STRUCT(Unpack, (OnFolder), (locker, manifest))

/// It is on no folder.
struct ListCheckpoints : OnFolder {
  static constexpr std::string_view type = "list-checkpoints";
  static constexpr bool changes = false;
  using Reply = std::vector<std::string>;
};
BOOST_DESCRIBE_STRUCT(ListCheckpoints, (OnFolder), ())

using All = boost::mp11::mp_list<Measure, ReadConsole, ChoosePlatform, CheckPlatform, FindFlaw, Start, Resume, Revive,
                                 Save, Seal, Destroy, End, Erase, RemoveParts, CopyParts, Flush, LayOut, Pack, Unpack,
                                 ListCheckpoints>;

}  // namespace order
}  // namespace roost::machine
