#pragma once

#include <map>

#include "base/process.hpp"
#include "machine/backend/backend.hpp"

namespace roost::machine {

/// Runs the processes of machines so that they outlive the server, and so that any later server can find and end them.
///
/// They hold a lock on a file that names their process group. While it is locked the group exists, so its number is
/// never another's, also after a reboot.
class Supervisor {
 public:
  /// The program gets the lock as descriptor `lock_number`, and must keep it open. Its output goes to the console log.
  void launch(const Files& files, Program program, int lock_number);

  static bool is_alive(const Files& files);

  /// Gives the processes `grace` to end by themselves, kills them, and waits until they are gone.
  Task<> end(Files files, Duration grace);

 private:
  std::map<fs::path, Child> children_;
};

/// The last lines of the console log, as the end of an error message; or nothing.
std::string last_words(const Files& files);

}  // namespace roost::machine
