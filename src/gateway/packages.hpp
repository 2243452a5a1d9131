#pragma once

#include <deque>

#include "gateway/policy.hpp"
#include "image/image_store.hpp"
#include "machine/hooks.hpp"

namespace roost::gateway {

/// The level `packages`: which hosts it means, and the settings that send a machine's tools there.
class Packages {
 public:
  /// `defaults` are those that a machine's tools use with no setting.
  Packages(image::Registries registries, const image::Registries& defaults);

  /// Fills in `registry` and `redirections`.
  void complete(Policy& policy, const MachineId& machine, const Destination& destination) const;

  /// By tool, as a machine sees them.
  const image::Registries& registries() const { return registries_; }

  const machine::Environment& environment() const { return environment_; }
  const std::map<std::string, std::string>& files() const { return files_; }

  /// Registries send downloads on to stores and mirrors that no setting names. That one file is then allowed too.
  void note_redirection(const MachineId& machine, std::string_view location);

  /// Cargo's index names the host of the crates themselves, in one small file.
  bool is_cargo_configuration(const Destination& destination, std::string_view path) const;
  void note_cargo_configuration(std::string_view text);

  void forget_machine(const MachineId& machine) { redirections_.erase(machine); }

 private:
  void admit(std::string& url);
  void configure_tools(const image::Registries& defaults);

  image::Registries registries_;
  std::map<Destination, Route> hosts_;
  machine::Environment environment_;
  std::map<std::string, std::string> files_;
  std::map<MachineId, std::deque<std::pair<Destination, std::string>>> redirections_;
};

}  // namespace roost::gateway
