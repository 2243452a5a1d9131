#pragma once

// A budget's limits, as plain values.

#include "usage/resources.hpp"

namespace roost::usage {

BOOST_DEFINE_ENUM_CLASS(Limit, daily, monthly, machines, ram, disk)

inline constexpr std::array all_limits{Limit::daily, Limit::monthly, Limit::machines, Limit::ram, Limit::disk};

/// Billionths of a dollar, machines or bytes, by the limit that it is for.
using Amount = std::int64_t;

/// What is not given has no limit.
struct Budget {
  std::optional<double> daily;  ///< In US dollars, as the next. Days and months are UTC's.
  std::optional<double> monthly;
  std::optional<int> machines;  ///< That are awake at once. The next is their RAM.
  std::optional<Bytes> ram;
  std::optional<Bytes> disk;

  /// Throws `invalid`, naming the field.
  void validate() const;
  std::optional<Amount> of(Limit limit) const;
  void set(Limit limit, Amount amount);
};
BOOST_DESCRIBE_STRUCT(Budget, (), (daily, monthly, machines, ram, disk))

inline bool is_money(Limit limit) {
  return limit == Limit::daily || limit == Limit::monthly;
}

/// A warning or a yes that is given at `time` counts until then.
Time end_of_period(Limit limit, Time time);

/// What a yes raises the limit to, for one who has `used` so much and needs `more`.
Amount offer_for(Limit limit, Amount allowed, Amount used, Amount more);

/// "$12.50", "3 machines" or "4G of RAM".
std::string describe(Limit limit, Amount amount);

/// "the daily budget of $10.00"
std::string name_of(Limit limit, Amount allowed);

}  // namespace roost::usage
