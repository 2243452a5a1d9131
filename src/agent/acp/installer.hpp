#pragma once

#include "agent/catalog.hpp"
#include "image/volumes.hpp"

namespace roost::agent {

/// Builds a harness's volume from its npm packages, once for all users. No code of theirs runs on the host.
///
///   node_modules/   the packages
///   node/bin/node   a Node that runs in any machine
///   bin/            their commands, bound to that Node whatever the machine has
class Installer {
 public:
  using Progress = std::function<Task<>(std::string)>;

  Installer(const image::ImageStore& images, const image::ImageStore& cache, image::Volumes& volumes)
      : images_(images), cache_(cache), volumes_(volumes) {}

  static std::string volume_of(const std::string& agent) { return "agent-" + agent; }

  bool has(const Harness& harness) const;

  /// Builds it if it is missing, and makes it the owner's volume for that agent. Machines get it at their next start.
  Task<> install(UserId owner, std::string agent, const Harness& harness, const Progress& progress);

 private:
  std::optional<image::Digest> find(const Harness& harness) const;
  Task<image::Digest> build(const Harness& harness, const Progress& progress) const;

  const image::ImageStore& images_;
  const image::ImageStore& cache_;
  image::Volumes& volumes_;
};

}  // namespace roost::agent
