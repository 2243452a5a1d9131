#include "usage/prices.hpp"

#include "identity/audit.hpp"
#include "identity/caller.hpp"

namespace roost::usage {
namespace {

using store::Transaction;

std::optional<Price> find(Transaction& sql, const std::string& model) {
  const std::array<std::string_view, 2> names{model, undated(model)};
  for (const auto name : names) {
    if (const auto row = sql.query_one("SELECT price FROM prices WHERE model = ?", name)) return row->get<Price>(0);
  }
  for (const auto name : names) {
    if (const auto found = list_prices().find(name); found != list_prices().end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace

Task<PriceInfo> Prices::set(UserId administrator, std::string model, Price price) {
  if (model.empty() || model != printable(model, 200)) fail(ErrorKind::invalid, "that cannot be a model's id");
  for (const double rate : {price.input, price.output, price.cache_read.value_or(0), price.cache_write.value_or(0)}) {
    if (rate < 0 || rate > 100'000) fail(ErrorKind::invalid, "a price is from 0 to 100000 dollars a million tokens");
  }
  co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM prices WHERE model = ?", model);
    sql.execute("INSERT INTO prices (model, owner_id, price) VALUES (?, ?, ?)", model, identity::installation(), price);
    identity::AuditLog::append_act(sql, administrator,
                                   {.type = "price", .decision = "set", .detail = model + " " + encode(price)});
  });
  co_return PriceInfo{price, model};
}

Task<> Prices::remove(UserId administrator, std::string model) {
  model = printable(model, 200);
  co_await database_.write([&](Transaction& sql) {
    if (sql.execute("DELETE FROM prices WHERE model = ?", model) == 0) {
      fail(ErrorKind::not_found, "no price was set for '{}'{}", model,
           list_prices().contains(model) ? "; it has a built-in one, which `roost price set` overrides" : "");
    }
    identity::AuditLog::append_act(sql, administrator, {.type = "price", .decision = "removed", .detail = model});
  });
}

Task<std::vector<PriceInfo>> Prices::list() const {
  std::map<std::string, PriceInfo> table;
  for (const auto& [model, price] : list_prices()) table[model] = {price, model, true};
  for (const auto& row :
       co_await database_.read([](Transaction& sql) { return sql.query("SELECT model, price FROM prices"); })) {
    table[row.get<std::string>(0)] = {row.get<Price>(1), row.get<std::string>(0)};
  }
  std::vector<PriceInfo> prices;
  prices.reserve(table.size());
  for (auto& [model, price] : table) prices.push_back(std::move(price));
  co_return prices;
}

std::optional<double> Prices::cost_of(Transaction& sql, const Reading& reading) {
  if (!reading.is_reported) return std::nullopt;
  auto price = find(sql, reading.model);
  if (!price && !reading.priced_like.empty()) price = find(sql, reading.priced_like);
  if (!price) return std::nullopt;
  const auto dollars = [](std::int64_t tokens, double rate) { return static_cast<double>(tokens) * rate / 1e6; };
  return dollars(reading.input, price->input) + dollars(reading.output, price->output) +
         dollars(reading.cache_read, price->cache_read.value_or(price->input)) +
         dollars(reading.cache_write, price->cache_write.value_or(price->input));
}

}  // namespace roost::usage
