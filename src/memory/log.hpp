#pragma once

#include "memory/vault.hpp"

namespace roost::memory {

struct LogEntry {
  std::string commit;
  Time time;
  std::string author;
  std::string message;
  std::optional<std::string> session;
  std::vector<std::string> paths;  ///< The first hundred. Of a merge, those that had a conflict.
  std::optional<std::string> parent;
};
BOOST_DESCRIBE_STRUCT(LogEntry, (), (commit, time, author, message, session, paths, parent))

/// Newest first, from the commit after `after`. With a path, only the commits that changed it, or what is below it.
store::Page<LogEntry> read_log(const Snapshot& snapshot, const std::string& path,
                               const std::optional<std::string>& after, std::int64_t limit);

/// A commit of this history, by at least the first four digits of its id. Throws `not_found`.
Oid find_commit(const Snapshot& snapshot, const std::string& name);

}  // namespace roost::memory
