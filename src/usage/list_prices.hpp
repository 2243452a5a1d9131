#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <boost/describe.hpp>

namespace roost::usage {

/// In US dollars for a million tokens.
struct Price {
  double input = 0;
  double output = 0;
  std::optional<double> cache_read;  ///< None if such tokens have no price of their own.
  std::optional<double> cache_write;
};
BOOST_DESCRIBE_STRUCT(Price, (), (input, output, cache_read, cache_write))

/// By undated id. These are the base rates: a very long prompt, a long-lived cache or a faster tier can cost more.
const std::map<std::string, Price, std::less<>>& list_prices();

/// Without a suffix like -20250929 or -2025-08-07, and without the prefix models/.
std::string_view undated(std::string_view model);

}  // namespace roost::usage
