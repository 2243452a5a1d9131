#pragma once

#include "agent/acp/dialogue.hpp"
#include "agent/services.hpp"

namespace roost::agent {

/// The harness's process, and how far its two streams have come.
struct Process {
  CommandId command;
  BootId boot;
  std::string setup;                        ///< A hash of how it was started.
  std::optional<wire::CommandSpec> launch;  ///< Until it is known to have started.
  std::int64_t read = 0;
  std::int64_t written = 0;  ///< The offset of the dialogue's outbox.
  std::string half_line;     ///< In base64.
  std::string complaints;    ///< The end of its standard error.
};
BOOST_DESCRIBE_STRUCT(Process, (), (command, boot, setup, launch, read, written, half_line, complaints))

/// A session's row in harness_links.
struct Link {
  Dialogue dialogue;
  std::optional<MachineId> machine;
  std::optional<Process> process;
  session::TurnNumber turn = 0;
  bool is_engaged = false;  ///< `process` has been given this turn.
  bool is_reused = false;   ///< And an earlier one.

  static Task<Link> load(const Services& services, SessionId session);

  /// With the dialogue's new events and questions, all or none. Gives its size.
  Task<Bytes> store(const Services& services, session::Turn& turn);
};
BOOST_DESCRIBE_STRUCT(Link, (), (dialogue, machine, process, turn, is_engaged, is_reused))

/// Carries the dialogue to and from its process, until the turn has an outcome or the process exits. Nothing is sent or
/// acknowledged before it is stored. Throws `gone` if the machine stops, and other errors if the harness misbehaves.
Task<std::optional<wire::Exit>> relay(const Services& services, const Harness& harness, session::Turn& turn,
                                      Link& link);

}  // namespace roost::agent
