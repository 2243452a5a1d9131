#pragma once

#include "store/database.hpp"
#include "usage/list_prices.hpp"
#include "usage/meter.hpp"

namespace roost::usage {

struct PriceInfo : Price {
  std::string model;
  bool built_in = false;
};
BOOST_DESCRIBE_STRUCT(PriceInfo, (Price), (model, built_in))

/// The installation's table of prices: those that an administrator set, over the built-in ones.
class Prices {
 public:
  explicit Prices(store::Database& database) : database_(database) {}

  Task<PriceInfo> set(UserId administrator, std::string model, Price price);
  Task<> remove(UserId administrator, std::string model);
  Task<std::vector<PriceInfo>> list() const;

  /// In US dollars. Nothing for a model that has no price.
  static std::optional<double> cost_of(store::Transaction& sql, const Reading& reading);

 private:
  store::Database& database_;
};

}  // namespace roost::usage
