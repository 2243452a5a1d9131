#pragma once

// What a buyer asks of one machine, answered from its records.

#include "governance/metering.hpp"

namespace roost::governance {

/// What persists.
struct Store {
  std::string name;
  std::string place;
  std::optional<Bytes> size;
  std::string kept;  ///< For how long, in words.
};
BOOST_DESCRIBE_STRUCT(Store, (), (name, place, size, kept))

/// Where it runs.
struct Placement : machine::BackendInfo {
  std::string host;
  std::string boundary;  ///< In words.
};
BOOST_DESCRIBE_STRUCT(Placement, (machine::BackendInfo), (host, boundary))

struct Layer {
  std::string name;
  std::string digest;
};
BOOST_DESCRIBE_STRUCT(Layer, (), (name, digest))

struct SecretUse {
  std::string name;
  std::vector<std::string> hosts;
  std::optional<Time> last_used;  ///< By this machine, among its last thousand audit records.
};
BOOST_DESCRIBE_STRUCT(SecretUse, (), (name, hosts, last_used))

/// Who controls the runtime.
struct Control {
  std::string owner;
  std::optional<SessionId> session;
  std::optional<std::string> agent;
  bool agent_is_inside = false;
  Layer image;
  std::vector<Layer> volumes;
  std::string level;
  std::vector<std::string> reachable;  ///< Beyond what its level says.
  std::vector<std::string> blocked;
  std::vector<SecretUse> secrets;
};
BOOST_DESCRIBE_STRUCT(Control, (),
                      (owner, session, agent, agent_is_inside, image, volumes, level, reachable, blocked, secrets))

/// How portable the memory is.
struct Portability {
  std::string format = "Markdown in a git repository";
  std::string commit;
  std::string store;
  std::int64_t unsaved_commits = 0;
};
BOOST_DESCRIBE_STRUCT(Portability, (), (format, commit, store, unsaved_commits))

struct Inspection : machine::MachineInfo {
  std::vector<Store> stores;
  Placement placement;
  Control control;
  std::optional<Portability> vault;  ///< Unless the machine has no memory.
  std::vector<machine::PastWake> wakes;
  std::optional<usage::Costs> costs;  ///< Of its session, since that began.
};
BOOST_DESCRIBE_STRUCT(Inspection, (machine::MachineInfo), (stores, placement, control, vault, wakes, costs))

/// It does not wake the machine.
Task<Inspection> inspect(const Services& services, Metering& metering, std::shared_ptr<machine::Machine> machine);

}  // namespace roost::governance
