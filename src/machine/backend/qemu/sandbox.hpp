#pragma once

#include "machine/backend/qemu/command_line.hpp"

namespace roost::machine::qemu {

/// QEMU as bubblewrap runs it. A guest that takes QEMU over, which emulation does little to prevent, gets no network,
/// no other process, no file but /usr and its own drives, few system calls, and never root.
class Sandbox {
 public:
  Sandbox(const Invocation& qemu, const Plan& plan, Isolation isolation);

  /// It refers to descriptors that this object owns.
  const Program& program() const { return program_; }

 private:
  Fd filter_;
  Program program_;
};

}  // namespace roost::machine::qemu
