#pragma once

// The requests that the host and roost-init make of each other. Each opens a stream, and names the type of its reply.
//
// This is a released format: a new server adopts machines that run an old init. Add fields, with defaults that mean
// what happened before, and add requests. Change nothing.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.hpp"

namespace roost::wire {

struct Done {};
BOOST_DESCRIBE_STRUCT(Done, (), ())

// The machine

/// The first request on every connection: sets the clock, reseeds the kernel's generator, and only then thaws.
struct Resume {
  static constexpr std::string_view type = "resume";
  using Reply = Done;
  std::int64_t unix_microseconds = 0;
  std::string seed;
};
BOOST_DESCRIBE_STRUCT(Resume, (), (unix_microseconds, seed))

/// Where init listens, in a guest whose channel is a vsock.
inline constexpr unsigned vsock_port = 1000;

/// Drives are numbered: the base image, the machine's disk, the volumes, then the memory disk.
inline constexpr int base_drive = 0;
inline constexpr int disk_drive = 1;
inline constexpr int first_volume_drive = 2;
inline constexpr int volume_drives = 6;
inline constexpr int memory_drive = first_volume_drive + volume_drives;

inline std::string drive_path(int drive) {
  return std::string("/dev/vd") + static_cast<char>('a' + drive);
}

/// What the host adds to the machine's root, for this boot.
struct Provision {
  std::vector<std::string> authorities;  ///< Certificates to trust, each as PEM.
  std::map<std::string, std::string> files;
  std::vector<std::string> sudo_keeps;          ///< Variables that sudo passes on.
  std::map<std::string, std::string> programs;  ///< Files that can be run.
};
BOOST_DESCRIBE_STRUCT(Provision, (), (authorities, files, sudo_keeps, programs))

/// Gives a fresh guest its identity, disk and volumes.
struct Attach {
  static constexpr std::string_view type = "attach";
  using Reply = Done;
  std::string machine_id;            ///< For /etc/machine-id.
  std::vector<std::string> volumes;  ///< In drive order; each is mounted at /opt/roost/NAME.
  int processes = 0;
  Provision provision;
  bool has_memory = false;      ///< That disk's folder `clone` is mounted at /memory.
  bool expects_memory = false;  ///< A Rebirth will bring that disk.
  bool is_ahead = false;        ///< It is a spare: the image's own init waits for a Rebirth without this.
};
BOOST_DESCRIBE_STRUCT(Attach, (), (machine_id, volumes, processes, provision, has_memory, expects_memory, is_ahead))

/// For a guest that was restored from a checkpoint, before Resume: it ends the commands that must not run twice, takes
/// another identity, and mounts what it lacks.
struct Rebirth : Attach {
  static constexpr std::string_view type = "rebirth";
  BootId boot;  ///< The key of later hellos.
};
BOOST_DESCRIBE_STRUCT(Rebirth, (Attach), (boot))

/// Freezes the tenant and makes the disk whole, before a snapshot.
struct Quiesce {
  static constexpr std::string_view type = "quiesce";
  using Reply = Done;
};
BOOST_DESCRIBE_STRUCT(Quiesce, (), ())

struct RamUse {
  Bytes used;  ///< All that is not free, the kernel's and the caches too.
};
BOOST_DESCRIBE_STRUCT(RamUse, (), (used))

/// Some time before a snapshot: gathers the free RAM into runs that the kernel then reports to the VMM.
struct Trim {
  static constexpr std::string_view type = "trim";
  using Reply = RamUse;
  bool drops_caches = false;  ///< Also frees the files' pages that no process has mapped.
};
BOOST_DESCRIBE_STRUCT(Trim, (), (drops_caches))

/// Writes all that the tenant has written through to the host's disk.
struct Sync {
  static constexpr std::string_view type = "sync";
  using Reply = Done;
};
BOOST_DESCRIBE_STRUCT(Sync, (), ())

struct Writes {
  std::int64_t count = -1;  ///< Sectors, since the disk was mounted; -1 if there is none.
};
BOOST_DESCRIBE_STRUCT(Writes, (), (count))

/// The same for /memory alone. Its reply tells the host, at no cost, whether anything there has changed.
struct SyncMemory {
  static constexpr std::string_view type = "sync_memory";
  using Reply = Writes;
};
BOOST_DESCRIBE_STRUCT(SyncMemory, (), ())

/// Ends the tenant's processes, politely at first, and syncs.
struct Shutdown {
  static constexpr std::string_view type = "shutdown";
  using Reply = Done;
};
BOOST_DESCRIBE_STRUCT(Shutdown, (), ())

struct Load {
  std::int64_t cpu_microseconds = 0;  ///< All that the tenant has used.
};
BOOST_DESCRIBE_STRUCT(Load, (), (cpu_microseconds))

struct GetLoad {
  static constexpr std::string_view type = "load";
  using Reply = Load;
};
BOOST_DESCRIBE_STRUCT(GetLoad, (), ())

struct Metrics : Load {
  Bytes ram_used;  ///< Without the cache.
  Bytes ram_cached;
  Bytes disk_used;
  Bytes disk_size;
};
BOOST_DESCRIBE_STRUCT(Metrics, (Load), (ram_used, ram_cached, disk_used, disk_size))

struct GetMetrics {
  static constexpr std::string_view type = "metrics";
  using Reply = Metrics;
};
BOOST_DESCRIBE_STRUCT(GetMetrics, (), ())

BOOST_DEFINE_ENUM_CLASS(Limit, memory, processes, disk)

struct LimitHit {
  Limit limit = Limit::memory;
};
BOOST_DESCRIBE_STRUCT(LimitHit, (), (limit))

/// Answered when a limit ends processes and no command's exit will tell of it: they ran in the background.
struct AwaitLimit {
  static constexpr std::string_view type = "await_limit";
  using Reply = LimitHit;
};
BOOST_DESCRIBE_STRUCT(AwaitLimit, (), ())

// Commands

struct TerminalSize {
  int rows = 24;
  int columns = 80;
};
BOOST_DESCRIBE_STRUCT(TerminalSize, (), (rows, columns))

/// What happens when a command's output log is full of bytes that nobody has acknowledged. The last is `block`
/// until the first reader has left, and after that only while there is one.
BOOST_DEFINE_ENUM_CLASS(Overflow, block, drop, block_while_read)

struct CommandSpec {
  std::vector<std::string> argv;
  std::string user = "user";
  std::string directory = "/workspace";  ///< "~" is the user's home.
  std::map<std::string, std::string> environment;
  bool input = false;  ///< Without it, and without a terminal, standard input is empty.
  std::optional<TerminalSize> terminal;
  Overflow overflow = Overflow::drop;
  bool ends_in_copies = false;  ///< If it is running at a checkpoint, it is killed in each fork or restore of that.
};
BOOST_DESCRIBE_STRUCT(CommandSpec, (), (argv, user, directory, environment, input, terminal, overflow, ends_in_copies))

struct Started {
  int pid = 0;  ///< As the tenant sees it, if the command has a label.
};
BOOST_DESCRIBE_STRUCT(Started, (), (pid))

/// Starts each id once. Asked again, it only says that it did.
struct Start {
  static constexpr std::string_view type = "start";
  using Reply = Started;
  CommandId command;
  CommandSpec spec;
  std::optional<Duration> time_limit;  ///< After it, the first process is killed.
  std::string label;                   ///< Any text. Only a command that has one is listed.
};
BOOST_DESCRIBE_STRUCT(Start, (), (command, spec, time_limit, label))

inline constexpr std::size_t largest_label = 6 << 10;

struct CommandInfo {
  CommandId command;
  int pid = 0;
  std::string label;
  bool has_terminal = false;
  bool is_finished = false;
  std::int64_t acknowledged = 0;
};
BOOST_DESCRIBE_STRUCT(CommandInfo, (), (command, pid, label, has_terminal, is_finished, acknowledged))

/// Those that run. With a pid, the last that had it, also if it has finished.
struct ListCommands {
  static constexpr std::string_view type = "list_commands";
  using Reply = std::vector<CommandInfo>;
  std::optional<int> pid;
};
BOOST_DESCRIBE_STRUCT(ListCommands, (), (pid))

/// A count of bytes: of standard input, or of both output streams together.
struct Position {
  std::int64_t offset = 0;
};
BOOST_DESCRIBE_STRUCT(Position, (), (offset))

struct Exit {
  int code = 0;  ///< As a shell gives it: 128 plus the signal, if one ended it.
  std::optional<int> signal;
  std::optional<Limit> limit;  ///< The machine's limit that it ran into.
};
BOOST_DESCRIBE_STRUCT(Exit, (), (code, signal, limit))

/// After the reply come `out`, `err` and `gap` records from the offset on, then `exit`. The host sends `ack` records.
struct ReadOutput {
  static constexpr std::string_view type = "read_output";
  using Reply = Done;
  CommandId command;
  std::int64_t offset = 0;
};
BOOST_DESCRIBE_STRUCT(ReadOutput, (), (command, offset))

/// Followed by the bytes, and the end of the stream. Those that the command already has are skipped, so it can be sent
/// again. The reply comes when the command has taken them all.
struct WriteInput {
  static constexpr std::string_view type = "write_input";
  using Reply = Position;
  CommandId command;
  std::int64_t offset = 0;
  bool last = false;
  bool appends = false;  ///< The offset is that of the end, so this one cannot be sent again.
};
BOOST_DESCRIBE_STRUCT(WriteInput, (), (command, offset, last, appends))

inline constexpr Bytes largest_input = mebibytes(1);

/// Reaches every process that the command started.
struct Signal {
  static constexpr std::string_view type = "signal";
  using Reply = Done;
  CommandId command;
  int signal = 0;
};
BOOST_DESCRIBE_STRUCT(Signal, (), (command, signal))

/// SIGTERM for all of them, once, and SIGKILL for those that are left two seconds later. The reply comes after that.
struct Terminate {
  static constexpr std::string_view type = "terminate";
  using Reply = Done;
  CommandId command;
};
BOOST_DESCRIBE_STRUCT(Terminate, (), (command))

struct Resize {
  static constexpr std::string_view type = "resize";
  using Reply = Done;
  CommandId command;
  TerminalSize size;
};
BOOST_DESCRIBE_STRUCT(Resize, (), (command, size))

// Ports

/// Connects to a TCP port on the machine's loopback. After the reply, the stream carries the connection's bytes.
struct Connect {
  static constexpr std::string_view type = "connect";
  using Reply = Done;
  int port = 0;
};
BOOST_DESCRIBE_STRUCT(Connect, (), (port))

// Files, with the rights of `user`

struct FilePath {
  std::string path;
  std::string user = "user";
  std::string base = "/workspace";  ///< Where a relative path starts. Either may start with "~", the user's home.
  bool as_root = false;             ///< It has root's rights, and what it makes is still the user's.
};
BOOST_DESCRIBE_STRUCT(FilePath, (), (path, user, base, as_root))

BOOST_DEFINE_ENUM_CLASS(FileType, file, folder, link, other)

struct FileInfo {
  std::string name;
  FileType type = FileType::file;
  Bytes size;
  int mode = 0;
  Time modified;
};
BOOST_DESCRIBE_STRUCT(FileInfo, (), (name, type, size, mode, modified))

struct FileDetails : FileInfo {
  std::vector<FileInfo> entries;  ///< Of a folder, by name.
  bool truncated = false;         ///< The folder has more entries than fit.
};
BOOST_DESCRIBE_STRUCT(FileDetails, (FileInfo), (entries, truncated))

/// Extended attributes, by their names without "user.".
using Attributes = std::map<std::string, std::string>;

/// A link has the type and mode of what it leads to, unless that is missing.
struct FileEntry : FileInfo {
  std::string path;
  std::string owner;
  std::string group;
  std::optional<std::string> link_target;
  Attributes attributes;
};
BOOST_DESCRIBE_STRUCT(FileEntry, (FileInfo), (path, owner, group, link_target, attributes))

struct DescribeFile : FilePath {
  static constexpr std::string_view type = "describe_file";
  using Reply = FileEntry;
};
BOOST_DESCRIBE_STRUCT(DescribeFile, (FilePath), ())

/// `out` records come first, each a list of FileEntry: by name, and a folder before its contents.
struct ListFolder : FilePath {
  static constexpr std::string_view type = "list_folder";
  using Reply = Done;
  int depth = 1;
};
BOOST_DESCRIBE_STRUCT(ListFolder, (FilePath), (depth))

/// With its missing parents. It is a `conflict` if the folder exists.
struct MakeFolder : FilePath {
  static constexpr std::string_view type = "make_folder";
  using Reply = FileEntry;
};
BOOST_DESCRIBE_STRUCT(MakeFolder, (FilePath), ())

struct MoveFile : FilePath {
  static constexpr std::string_view type = "move_file";
  using Reply = FileEntry;
  std::string to;  ///< Its missing parents are made.
};
BOOST_DESCRIBE_STRUCT(MoveFile, (FilePath), (to))

/// What is moved is `renamed` under its old name, and `created` under its new one.
BOOST_DEFINE_ENUM_CLASS(FileChange, created, written, removed, renamed, attributes)

struct FileEvent {
  FileChange change = FileChange::created;
  std::string name;  ///< From the folder on.
  std::optional<FileEntry> entry;
};
BOOST_DESCRIBE_STRUCT(FileEvent, (), (change, name, entry))

/// After the reply come `out` records, each a FileEvent, until the host ends the stream. The host may send a byte at
/// any time: that is answered by another reply, after the events of all that happened before it.
struct WatchFolder : FilePath {
  static constexpr std::string_view type = "watch_folder";
  using Reply = Done;
  bool recursive = false;
  bool with_entries = false;
};
BOOST_DESCRIBE_STRUCT(WatchFolder, (FilePath), (recursive, with_entries))

struct InspectFile : FilePath {
  static constexpr std::string_view type = "inspect_file";
  using Reply = FileDetails;
};
BOOST_DESCRIBE_STRUCT(InspectFile, (FilePath), ())

/// After the reply come `out` records, then a second reply, Done.
struct ReadFile : FilePath {
  static constexpr std::string_view type = "read_file";
  using Reply = FileInfo;
};
BOOST_DESCRIBE_STRUCT(ReadFile, (FilePath), ())

/// Followed by `out` records, and an empty one. Only then does the file replace the old one; missing folders are made.
struct WriteFile : FilePath {
  static constexpr std::string_view type = "write_file";
  using Reply = FileEntry;
  std::optional<int> mode;  ///< By default the old file's, or 0644.
  Attributes attributes;
};
BOOST_DESCRIBE_STRUCT(WriteFile, (FilePath), (mode, attributes))

/// A folder goes with its contents.
struct RemoveFile : FilePath {
  static constexpr std::string_view type = "remove_file";
  using Reply = Done;
};
BOOST_DESCRIBE_STRUCT(RemoveFile, (FilePath), ())

// The guest's own requests. They have no reply: after each, its stream carries a connection's bytes.

inline constexpr std::size_t largest_guest_request = 4096;

/// A TCP connection that a program made.
struct Egress {
  static constexpr std::string_view type = "egress";
  std::string host;  ///< The name that it looked up, or else the address that it gave.
  int port = 0;
};
BOOST_DESCRIBE_STRUCT(Egress, (), (host, port))

/// A connection to /run/roost/host.sock. It speaks HTTP, and a path's first segment names the service.
struct HostCall {
  static constexpr std::string_view type = "host_call";
};
BOOST_DESCRIBE_STRUCT(HostCall, (), ())

}  // namespace roost::wire
