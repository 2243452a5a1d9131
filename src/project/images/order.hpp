#pragma once

#include "machine/spec.hpp"

namespace roost::project {

/// What a user asks to have built or imported.
struct Order {
  std::string name;

  // Exactly one of these four.
  std::optional<std::string> dockerfile;  ///< Its text. If it copies, an archive of its folder must follow.
  std::optional<std::string> recipe;
  std::optional<std::string> reference;  ///< In a registry.
  bool archive = false;                  ///< An OCI archive follows.

  std::optional<std::string> base;  ///< In place of what FROM names.
  std::map<std::string, std::string> arguments;
  std::optional<std::string> start;
  std::optional<std::string> ready;

  // For the machine that builds, and the one whose running state is kept.
  int cpus = machine::Spec().cpus;
  Bytes ram = machine::Spec().ram;
  Bytes disk = machine::Spec().disk;
  std::optional<std::string> egress;
  std::vector<std::string> allow;

  std::optional<std::string> registry;  ///< For a reference that names none.
  std::optional<std::string> username;
  std::optional<std::string> secret;  ///< The name of the one that is the registry's password.

  /// Throws `invalid`, naming the field or the Dockerfile's line.
  void validate() const;
  bool needs_archive() const;
  machine::Spec shape() const;
};
BOOST_DESCRIBE_STRUCT(Order, (),
                      (name, dockerfile, recipe, reference, archive, base, arguments, start, ready, cpus, ram, disk,
                       egress, allow, registry, username, secret))

/// The Dockerfile of one that Roost ships.
std::optional<std::string_view> find_recipe(std::string_view name);

}  // namespace roost::project
