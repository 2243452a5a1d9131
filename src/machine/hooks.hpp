#pragma once

// How the folders above this one hear of machines and serve them. The server fills these in.

#include "machine/checkpoints.hpp"
#include "machine/guest.hpp"

namespace roost::machine {

class Machine;

using Environment = std::map<std::string, std::string>;

/// Whose bytes these are. It comes from the channel that they arrive on, and never from what they say.
struct Origin {
  MachineId machine;
  UserId owner;
  BootId boot;

  /// Puts off the machine's idle pause.
  std::function<void()> note_activity;

  std::vector<Ancestor> ancestors;
  std::optional<std::vector<std::string>> secrets;  ///< As Outfit::secrets.
  std::vector<std::string> mirrors;                 ///< Its image's own.
};

/// Is cancelled when the machine's channel closes.
using StreamHandler = std::function<Task<>(const Origin& origin, const Json& request, std::unique_ptr<ByteStream>)>;

struct Hooks {
  // Each call of these two is part of the transaction that records the change.
  std::function<void(store::Transaction&, const Record&)> on_state;
  std::function<void(store::Transaction&, const Record&, wire::Limit)> on_limit;

  /// When a machine goes on without its worker. It has what was written until that time, which may be all.
  std::function<void(store::Transaction&, const Record&, Time as_of, bool is_whole)> on_recovery;

  /// Once a wake is followed by a command's first output.
  std::function<void(store::Transaction&, const Record&)> on_first_byte;

  /// Whether its owner's budget lets it wake now. If not, the next makes way, or throws `busy`.
  std::function<bool(const Machine&)> may_wake;
  std::function<Task<>(const Machine&)> make_way;

  /// Before a checkpoint. It throws `busy` if the owner may store no more.
  std::function<Task<>(UserId)> before_storing;

  std::function<wire::Provision()> provision;
  std::function<Environment(const Origin&)> environment;

  /// Before a start: whether the memory disk that it has, if any, stays. If not, it may make another in `fresh`.
  std::function<Task<bool>(Record, bool has_one, fs::path fresh)> prepare_memory;

  /// Whether the vault has all that is on the memory disk of a machine at rest.
  std::function<Task<bool>(Record)> is_memory_saved;

  /// Of each disk that it makes.
  Bytes memory_disk_size;

  /// In its place, if the disk has come from a checkpoint. False if it must not be used.
  std::function<Task<bool>(Record, Checkpoint)> adopt_memory;

  /// Whether the machine's memory disk may hold what was forgotten.
  std::function<bool(store::Transaction&, const MachineId&)> is_memory_stale;

  /// Before the first start of a project's machine: the checkpoint to start from. It may take as long as a setup.
  std::function<Task<Checkpoint>(Record)> find_source;

  /// After each start or wake. Nothing waits for what it sets going.
  std::function<void(std::shared_ptr<Machine>)> on_start;

  // The machine can be used during these three, so that they delay no wake.
  std::function<Task<>(std::shared_ptr<Machine>)> before_sleep;
  std::function<Task<>(std::shared_ptr<Machine>)> before_removal;
  std::function<Task<>(std::shared_ptr<Machine>)> before_restore;

  /// Saves its memory, and wakes it for that if it must. False if it could not.
  std::function<Task<bool>(std::shared_ptr<Machine>)> rescue_memory;

  /// Takes the memory disk of a stopped machine away. One that is not saved is kept for its owner.
  std::function<Task<>(Record, fs::path disk, bool is_saved, std::string reason)> take_memory;

  /// Once the tenant is frozen or gone, and before the channel closes.
  std::function<Task<>(Record, Guest&)> at_rest;

  /// By the type of the request with which a guest opens a stream.
  std::map<std::string, StreamHandler, std::less<>> services;
};

/// Hands each stream that the guest opens to its service, until it is cancelled.
Task<> serve_streams(Guest& guest, const Origin& origin, const Hooks& hooks);

}  // namespace roost::machine
