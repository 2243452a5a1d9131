#pragma once

#include "gateway/gateway.hpp"
#include "machine/machines.hpp"

namespace roost::project {

/// What this folder is given.
struct Services {
  store::Database& database;
  const image::ImageStore& images;
  const image::ImageStore& cache;
  image::Sharing& sharing;
  image::Volumes& volumes;
  machine::Machines& machines;
  gateway::Gateway& gateway;
  identity::Secrets& secrets;
};

}  // namespace roost::project
