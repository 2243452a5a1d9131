#include "memory/search/links.hpp"

namespace roost::memory {
namespace {

std::string reversed(const std::string& text) {
  return {text.rbegin(), text.rend()};
}

}  // namespace

std::string path_in_vault(std::string_view path) {
  for (const std::string_view start : {"/memory/", "./"}) {
    if (path.starts_with(start)) path.remove_prefix(start.size());
  }
  return std::string(path);
}

std::vector<std::pair<Naming, Slot>> Graph::called(std::string_view key) const {
  std::vector<std::pair<Naming, Slot>> files;
  for (const auto& row : index_.query("SELECT naming, slot FROM names WHERE name = ?", key)) {
    const auto slot = row.get<Slot>(1);
    if (folders_.covers(path_of(slot))) files.emplace_back(static_cast<Naming>(row.get<int>(0)), slot);
  }
  return files;
}

const Graph::Places& Graph::places_of(std::string_view leaf) const {
  const auto [places, is_new] = places_.try_emplace(std::string(leaf));
  if (!is_new) return places->second;
  for (const auto& [naming, slot] : called(leaf)) {
    if (naming < Naming::file) continue;
    auto place = "/" + key_of(path_of(slot));
    if (naming == Naming::folder) place.resize(place.rfind('/'));
    places->second.emplace(reversed(place), std::pair(naming, slot));
  }
  return places->second;
}

/// Among equals, one beside the linking note wins, and then the one with the shortest path.
std::optional<Slot> Graph::resolve(std::string_view target, const std::string& from) const {
  const auto key = key_of(target);
  const auto here = fs::path("/" + key_of(from)).parent_path();
  const auto relative = (here / key).lexically_normal().string();
  std::vector<std::tuple<Naming, bool, std::size_t, std::string_view, Slot>> candidates;
  const auto add = [&](Naming naming, bool is_beside, Slot slot) {
    candidates.emplace_back(naming, !is_beside, path_of(slot).size(), path_of(slot), slot);
  };
  for (const auto& [naming, slot] : called(key)) {
    if (naming < Naming::file) add(naming, false, slot);
  }
  const auto& places = places_of(leaf_of(key));
  const auto ending = reversed("/" + key);
  for (auto place = places.lower_bound(ending); place != places.end() && place->first.starts_with(ending); ++place)
    add(place->second.first, false, place->second.second);
  for (auto [place, end] = places.equal_range(reversed(relative)); place != end; ++place)
    add(place->second.first, true, place->second.second);
  return candidates.empty() ? std::nullopt : std::optional(std::get<4>(std::ranges::min(candidates)));
}

Slot Graph::find(std::string_view name) const {
  if (name.starts_with("[[") && name.ends_with("]]"))
    name = name.substr(2, std::min(name.find_first_of("|#"), name.size() - 2) - 2);
  const auto path = path_in_vault(name);
  if (const auto slot = index_.find(path); slot && folders_.covers(path)) return *slot;
  if (const auto slot = resolve(path, "")) return *slot;
  fail(ErrorKind::not_found, "there is no note '{}'; give its path, id, alias or file name", printable(name, 300));
}

Links Graph::links_of(Slot note) const {
  Links found{path_of(note)};
  for (const auto& row : index_.query("SELECT line, target FROM links WHERE slot = ? ORDER BY line", note)) {
    auto& link = found.links.emplace_back(std::nullopt, row.get<int>(0), row.get<std::string>(1));
    if (const auto slot = resolve(link.target, found.path)) link.path = path_of(*slot);
  }
  std::set<std::string> leaves;
  for (const auto& row : index_.query("SELECT name FROM names WHERE slot = ?", note))
    leaves.emplace(leaf_of(row.get<std::string>(0)));
  for (const auto& leaf : leaves) {
    for (const auto& row : index_.query("SELECT slot, line, target FROM links WHERE leaf = ?", leaf)) {
      const auto& from = path_of(row.get<Slot>(0));
      const auto target = row.get<std::string>(2);
      if (folders_.covers(from) && resolve(target, from) == note)
        found.backlinks.push_back({from, row.get<int>(1), target});
    }
  }
  std::ranges::sort(found.backlinks, {}, [](const Reference& link) { return std::tie(link.path, link.line); });
  return found;
}

void Graph::find_broken_links(std::vector<Problem>& problems) const {
  for (const auto& row : index_.query("SELECT slot, line, target FROM links")) {
    const auto& from = path_of(row.get<Slot>(0));
    const auto target = row.get<std::string>(2);
    // That is a record of what was said, and nobody's to repair.
    if (is_within(from, "timeline/raw") || !folders_.covers(from) || resolve(target, from)) continue;
    problems.push_back(
        {from, row.get<int>(1), "broken_link",
         fmt::format("[[{}]] leads to no note{}", target, folders_.is_all() ? "" : " that you can see")});
  }
}

void Graph::find_duplicate_ids(std::vector<Problem>& problems) const {
  std::map<std::string, std::set<std::string_view>> paths;
  for (const auto& row : index_.query("SELECT name, slot FROM names WHERE naming = ?", static_cast<int>(Naming::id))) {
    const auto& path = path_of(row.get<Slot>(1));
    if (folders_.covers(path)) paths[row.get<std::string>(0)].insert(path);
  }
  for (const auto& [id, all] : paths) {
    for (auto other = std::next(all.begin()); other != all.end(); ++other)
      problems.push_back(
          {std::string(*other), 1, "duplicate_id", fmt::format("{} has the id {} too", *all.begin(), id)});
  }
}

std::vector<Problem> Graph::lint() const {
  std::vector<Problem> problems;
  for (const auto& row : index_.query("SELECT slot, line, kind, message FROM flaws")) {
    const auto& path = path_of(row.get<Slot>(0));
    if (folders_.covers(path))
      problems.push_back({path, row.get<int>(1), row.get<std::string>(2), row.get<std::string>(3)});
  }
  find_broken_links(problems);
  find_duplicate_ids(problems);
  std::ranges::sort(problems, {}, [](const Problem& one) { return std::tie(one.path, one.line, one.message); });
  return problems;
}

}  // namespace roost::memory
