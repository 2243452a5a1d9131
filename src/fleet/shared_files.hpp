#pragma once

#include "base/fd.hpp"
#include "fleet/tables.hpp"

namespace roost::fleet {

/// The few files of a home that must be the same on every server. The database has them, encrypted.
class SharedFiles {
 public:
  SharedFiles(Tables& tables, std::string key) : tables_(tables), key_(std::move(key)) {}

  /// Makes the file as the fleet has it, if it has. Throws `conflict` if this server's secret.key is not the fleet's.
  Task<> pull(fs::path file);

  /// The other way.
  Task<> push(fs::path file);

  /// The first server's becomes everyone's.
  Task<> agree_on(fs::path file);

 private:
  Task<> insert(fs::path file, std::string on_conflict);

  Tables& tables_;
  std::string key_;
};

}  // namespace roost::fleet
