#pragma once

#include "image/image_store.hpp"
#include "machine/backend/backend.hpp"
#include "machine/guest.hpp"
#include "machine/record.hpp"
#include "machine/wake.hpp"

namespace roost::machine {

/// Turns a record into a guest that answers. After any failure, the caller destroys what may be running.
class Launcher {
 public:
  Launcher(const image::ImageStore& images, const image::ImageStore& cache) : images_(images), cache_(cache) {}

  /// From the disk, which it first makes if the machine is new. Where it can, it restores a template and boots nothing.
  Task<std::shared_ptr<Guest>> start(Backend& backend, Files files, Record record, wire::Provision provision,
                                     WakeTimer& timer) const;

  /// The same for a spare, which has only a slot for its memory disk. Its folder is marked as a spare's.
  Task<std::shared_ptr<Guest>> start_ahead(Backend& backend, Files files, Record record, wire::Provision provision,
                                           Bytes slot_size) const;

  /// Makes a spare the machine of `record`: fills that slot from the memory disk in its folder, and mounts it.
  static Task<> claim(Guest& spare, Files files, Record record, WakeTimer& timer);

  /// From the machine's own snapshot, whose seal must be broken already; or by thawing it.
  Task<std::shared_ptr<Guest>> resume(Backend& backend, Files files, Record record, WakeTimer& timer) const;

  /// From the RAM in `source`, which was copied in the boot `former`, over disks that are in place.
  Task<std::shared_ptr<Guest>> revive(Backend& backend, Files files, Record record, Files source, BootId former,
                                      wire::Provision provision, WakeTimer& timer) const;

 private:
  Plan plan_for(const Files& files, const Record& record, WakeTimer& timer) const;
  Task<> make_disk(Files files, Bytes size) const;
  Task<fs::path> make_template(Backend& backend, Plan plan) const;
  Task<std::shared_ptr<Guest>> bring_up(Backend& backend, Plan plan, Record record, WakeTimer& timer) const;
  Task<std::shared_ptr<Guest>> start_from_template(Backend& backend, Plan plan, BootId boot, WakeTimer& timer) const;

  const image::ImageStore& images_;
  const image::ImageStore& cache_;
};

/// Connects to what runs in `files`. An error quotes the console.
Task<std::shared_ptr<Guest>> reach(Backend& backend, Files files, BootId boot, Duration patience,
                                   std::optional<wire::Rebirth> rebirth = {});

/// Runs a command that does nothing, so that the next finds its pages mapped and, in emulation, its code translated.
Task<> warm_up(std::shared_ptr<Guest> guest);

}  // namespace roost::machine
