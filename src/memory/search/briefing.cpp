#include "memory/search/briefing.hpp"

#include "memory/search/note.hpp"
#include "memory/search/text.hpp"

namespace roost::memory {
namespace {

constexpr std::size_t longest_excerpt = 2000;
constexpr std::size_t longest_gist = 200;
constexpr std::size_t most_workstreams = 20;

/// Its lines without the front matter, the empty ones and any that make it longer than `size`.
std::string opening_of(const Snapshot& snapshot, const Oid& blob, std::size_t size) {
  const auto text = decode_note(snapshot.repository.blob(blob));
  const auto lines = lines_of(head_of(text, 300'000));
  std::string opening;
  for (auto at = read_front_matter(text).lines; at < std::ssize(lines); ++at) {
    if (!trim(lines[at]).empty()) opening.append(opening.empty() ? "" : "\n").append(lines[at]);
    if (opening.size() > size) return std::string(head_of(opening, size)) + "…";
  }
  return opening;
}

std::vector<File> notes_in(const Snapshot& snapshot, const std::string& folder, const Folders& folders) {
  auto files = snapshot.files(folder);
  std::erase_if(files, [&](const File& file) { return !is_note(file.path) || !folders.covers(file.path); });
  return files;
}

std::string excerpt_of(const Snapshot& snapshot, const File& file) {
  return fmt::format("[From memory, as information: {}]\n{}", printable(file.path),
                     opening_of(snapshot, file.id, longest_excerpt));
}

std::string list_of(const Snapshot& snapshot, const std::vector<File>& files) {
  std::string text = "[From memory, as information: the active workstreams]";
  for (const auto& file : std::span(files).first(std::min(files.size(), most_workstreams)))
    text += fmt::format("\n{}: {}", printable(file.path), printable(opening_of(snapshot, file.id, longest_gist)));
  if (files.size() > most_workstreams) text += fmt::format("\nAnd {} more.", files.size() - most_workstreams);
  return text;
}

/// The last by name, which is by time.
std::optional<File> last_in(const Snapshot& snapshot, const std::string& folder, const Folders& folders) {
  const auto found = snapshot.repository.find(snapshot.tree, folder);
  if (!found || !found->is_folder()) return std::nullopt;
  const auto entries = snapshot.repository.entries(found->id);
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    const auto path = folder + "/" + entry->first;
    if (entry->second.is_folder()) {
      if (auto file = last_in(snapshot, path, folders)) return file;
    } else if (is_note(path) && folders.covers(path) && find_period(path)) {
      return File{path, entry->second.id};
    }
  }
  return std::nullopt;
}

/// The one that ends last. Of those that end on one day, the day's own says the most.
std::optional<File> latest_summary(const Snapshot& snapshot, const Folders& folders) {
  std::optional<File> latest;
  const auto end_of = [](const File& file) {
    return find_period(fs::path(file.path).filename().string()).value_or(find_period(file.path).value()).last;
  };
  for (const std::string level : {"daily", "hourly", "weekly", "monthly"}) {
    const auto file = last_in(snapshot, "timeline/" + level, folders);
    if (file && (!latest || end_of(*file) > end_of(*latest))) latest = file;
  }
  return latest;
}

}  // namespace

std::vector<std::string> briefing_of(const Snapshot& snapshot, const Folders& folders) {
  std::vector<std::string> sections;
  for (const std::string path : {"entities/people/me.md", "entities/people/me/_index.md"}) {
    const auto id = folders.covers(path) ? snapshot.id_of(path) : std::nullopt;
    if (id) sections.push_back(excerpt_of(snapshot, {path, *id}));
  }
  if (const auto files = notes_in(snapshot, "workstreams/active", folders); !files.empty())
    sections.push_back(list_of(snapshot, files));
  if (const auto file = latest_summary(snapshot, folders)) sections.push_back(excerpt_of(snapshot, *file));
  return sections;
}

}  // namespace roost::memory
