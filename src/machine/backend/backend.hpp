#pragma once

#include <memory>

#include "base/json.hpp"
#include "base/stream.hpp"

namespace roost::machine {

/// A machine's folder. What runs a machine is found from here alone, which is how a new server adopts it.
struct Files {
  fs::path folder;

  fs::path disk() const { return folder / "disk"; }
  fs::path memory() const { return folder / "memory"; }
  fs::path ram() const { return folder / "ram"; }
  fs::path device_state() const { return folder / "state"; }
  fs::path seal() const { return folder / "seal"; }
  fs::path channel() const { return folder / "channel.sock"; }
  fs::path console() const { return folder / "console.log"; }

  // A spare has these. The first names its backend.
  fs::path spare_mark() const { return folder / "spare"; }
  fs::path memory_slot() const { return folder / "memory.slot"; }
};

/// What to run.
struct Plan {
  std::string name;
  Files files;
  int cpus = 0;
  Bytes ram;
  fs::path base;
  std::vector<fs::path> volumes;

  /// A template or a probe: it has no disk, and dies with the server.
  bool is_blank = false;
  bool has_memory = false;

  /// For a restore: the fingerprint under which that guest booted.
  std::string platform;

  /// Called once the VMM takes orders, if the backend can tell.
  std::function<void()> on_vmm_ready;
};

BOOST_DEFINE_ENUM_CLASS(Isolation, kvm, emulation, container)

struct Capabilities {
  bool own_kernel = false;
  bool frees_ram_when_paused = false;  ///< It has snapshots, so also templates, and a pause survives the host's reboot.
  bool needs_root = false;
  bool checkpoint_resets_connections = false;  ///< As a pause does.
};
BOOST_DESCRIBE_STRUCT(Capabilities, (), (own_kernel, frees_ram_when_paused, needs_root, checkpoint_resets_connections))

struct BackendInfo {
  std::string backend;
  Isolation isolation = Isolation::emulation;
  Capabilities capabilities;
};
BOOST_DESCRIBE_STRUCT(BackendInfo, (), (backend, isolation, capabilities))

/// A way to run roost-init over a set of drives. The lifecycle, and all that the guest does, are the same on each.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual BackendInfo info() const = 0;

  /// All on this side that a snapshot depends on: the VMM, its devices, the CPU model and the kernel.
  virtual Task<std::string> fingerprint() = 0;

  /// Whether it can take up a snapshot of a guest that booted under that fingerprint.
  virtual Task<bool> can_restore(std::string platform) { co_return platform == co_await fingerprint(); }

  /// Whether a running guest's RAM is its RAM file. If not, the file changes only when a snapshot is taken.
  virtual bool runs_in_ram_file() const { return false; }

  /// Returns once connect() can be called. After a failure, here or in restore(), the caller calls destroy().
  virtual Task<> boot(Plan plan) = 0;

  /// From the snapshot in `source`: the machine's own, or a template, which must stay as it is.
  virtual Task<> restore(Plan plan, Files source) = 0;

  /// Leaves a snapshot in the RAM and state files, not yet flushed, and no process. Like restore(), it is called only
  /// if the backend frees RAM when paused.
  virtual Task<> save(Files files) = 0;

  /// Halts it, writes its devices' state to `state`, runs `meanwhile`, and lets it go on: with its channel open, unless
  /// its capabilities say otherwise. It is called only where save() is.
  virtual Task<> hold_still(Files files, fs::path state, Task<> meanwhile) = 0;

  virtual Task<std::unique_ptr<ByteStream>> connect(Files files) = 0;
  virtual bool is_alive(const Files& files) const = 0;

  /// Ends whatever runs there, and frees what it held but for its files. It is safe to call at any time, and twice.
  virtual Task<> destroy(Files files) = 0;
};

}  // namespace roost::machine
