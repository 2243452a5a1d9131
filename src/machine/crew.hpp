#pragma once

#include "machine/backends.hpp"
#include "machine/launcher.hpp"
#include "machine/orders.hpp"

namespace roost::machine {

/// Carries out orders on this host's files and processes. It keeps no record of its own.
class Crew {
 public:
  struct Parts {
    fs::path folder;
    fs::path checkpoints_folder;
    const image::ImageStore& images;
    const image::ImageStore& cache;
    const Backends& backends;
    store::Buckets buckets;
  };

  explicit Crew(Parts parts);

  const fs::path& folder() const { return parts_.folder; }
  const Launcher& launcher() const { return launcher_; }
  Backend& backend_of(const Record& machine) const { return parts_.backends.named(machine.backend); }

  /// Throws `not_found` for what is not the id of a machine or a checkpoint.
  Files files_of(const std::string& folder) const;
  fs::path path_of(const std::string& folder, Part part) const { return files_of(folder).folder / to_string(part); }
  Holdings holdings(const std::string& folder) const;

  /// The folders of machines.
  std::vector<std::string> machines() const;

  /// Ends what runs there, on whichever backend.
  Task<> destroy(std::string folder) const;

  /// Makes a part from a draft that `fill` writes, so that it appears whole or not at all.
  Task<> replace(std::string folder, Part part, std::function<Task<>(fs::path draft)> fill) const;

  Task<Holdings> perform(order::Measure order) const;
  Task<std::string> perform(order::ReadConsole order) const;
  Task<Platform> perform(order::ChoosePlatform order) const;
  Task<bool> perform(order::CheckPlatform order) const;
  Task<std::optional<std::string>> perform(order::FindFlaw order) const;
  Task<Woken> perform(order::Start order) const;
  Task<Woken> perform(order::Resume order) const;
  Task<Woken> perform(order::Revive order) const;
  Task<wire::Done> perform(order::Save order) const;
  Task<wire::Done> perform(order::Seal order) const;
  Task<wire::Done> perform(order::Destroy order) const;
  Task<wire::Done> perform(order::End order) const;
  Task<wire::Done> perform(order::Erase order) const;
  Task<wire::Done> perform(order::RemoveParts order) const;
  Task<wire::Done> perform(order::CopyParts order) const;
  Task<Bytes> perform(order::Flush order) const;
  Task<wire::Done> perform(order::LayOut order) const;
  Task<store::Packed> perform(order::Pack order) const;
  Task<wire::Done> perform(order::Unpack order) const;
  Task<std::vector<std::string>> perform(order::ListCheckpoints order) const;

 private:
  Files files_of(const Record& machine) const { return {parts_.folder / machine.id.str()}; }
  bool has_snapshots(const Record& machine) const;

  Parts parts_;
  Launcher launcher_{parts_.images, parts_.cache};
};

/// A guest can write to its console without end.
void trim_console(const Files& files);

}  // namespace roost::machine
