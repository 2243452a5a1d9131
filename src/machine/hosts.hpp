#pragma once

#include "machine/host.hpp"

namespace roost::machine {

/// A server's workers. A Host lasts as long as this does.
class Fleet {
 public:
  virtual ~Fleet() = default;

  /// One that is not known is lost.
  virtual Host& named(const std::string& name) = 0;
  virtual std::vector<Host*> workers() = 0;
};

/// All the places where machines can be, and the choice among them.
class Hosts {
 public:
  /// In a fleet, no machine wakes on the local host.
  Hosts(LocalHost& local, Fleet* fleet) : local_(local), fleet_(fleet) {}

  bool is_fleet() const { return fleet_ != nullptr; }
  LocalHost& local() const { return local_; }
  Host& named(const std::string& name) const;
  std::vector<Host*> all() const;

  /// Where it should wake: where its disk is if there is room, and else on the least loaded worker. Null if it must
  /// wait for one.
  Host* place(const Machine& machine) const;

  /// The least loaded worker that takes machines.
  Host* refuge(const Machine& machine) const;

  /// Throws unless a machine like this could run somewhere.
  void require_room(const Spec& spec) const;

  /// Of those that run machines.
  CapacityReport report() const;

  /// Copies a part from one host's folder to another's, if there is that part.
  Task<> carry(Host& from, Host& to, std::string folder, Part part) const;

 private:
  Host* least_loaded(const Machine& machine, bool needs_room) const;

  LocalHost& local_;
  Fleet* fleet_;
};

/// Connects to a machine that runs there. An error quotes the console.
Task<std::shared_ptr<Guest>> reach(Host& host, Record machine, Duration patience);

}  // namespace roost::machine
