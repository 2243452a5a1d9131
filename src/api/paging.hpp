#pragma once

// Lists that run from the newest item to the oldest. A cursor names a place and not an item, so it outlives any
// removal.

#include "api/router.hpp"

namespace roost::api {

using Place = std::pair<Time, std::string>;

inline Route& paged(Route& route) {
  return route.query("limit", "How many at most: 100 by default, and up to 1000.")
      .query("after", "The `next` of the page before.");
}

/// The page holds the items before this place.
inline Place start_of_page(const Call& call) {
  const auto cursor = call.query("after");
  if (!cursor) return {Time::max(), ""};
  const auto parts = split(*cursor, '.');
  const auto time = parts.size() == 2 ? parse_count(parts[0]) : std::nullopt;
  if (!time) fail(ErrorKind::invalid, "after must be the `next` of an earlier page");
  return {Time(Duration(*time)), parts[1]};
}

/// From items in any order, among them all those that the page should hold and one more.
template <class Item>
store::Page<Item> make_page(const Call& call, std::vector<Item> items) {
  const auto place = [](const Item& item) { return Place(item.created_at, item.id.str()); };
  std::erase_if(items, [&, start = start_of_page(call)](const Item& item) { return place(item) >= start; });
  std::ranges::sort(items, std::greater(), place);
  if (std::ssize(items) <= call.limit()) return {std::move(items)};

  items.resize(call.limit());
  auto next = fmt::format("{}.{}", items.back().created_at.time_since_epoch().count(), items.back().id);
  return {std::move(items), std::move(next)};
}

}  // namespace roost::api
