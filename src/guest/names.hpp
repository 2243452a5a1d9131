#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace roost::guest {

/// The tenant's DNS. Every name gets an address of its own, which only says later what a connection was meant for. No
/// query leaves the machine, so none can carry data out.
class Names {
 public:
  /// Empty if `query` deserves no answer.
  std::string answer(std::string_view query);

  /// The name that has this address, or else the address itself, as text.
  std::string host_at(std::uint32_t address) const;

 private:
  std::uint32_t address_of(const std::string& name);

  std::map<std::string, std::size_t> slots_;
  std::vector<std::string> names_;  ///< A ring: past its size, the oldest name gives up its address.
  std::size_t next_ = 0;
};

}  // namespace roost::guest
