#include "memory/timeline/subjects.hpp"

#include <cctype>

#include "memory/leaks.hpp"

namespace roost::memory::timeline {
namespace {

constexpr std::size_t most_updates = 20;
constexpr std::size_t most_facts = 10;
constexpr std::size_t longest_fact = 400;
constexpr std::size_t longest_shown = 3000;
constexpr std::string_view heading = "## From the timeline";
constexpr std::string_view citation = " ([[timeline/daily/";

std::string name_of(const fs::path& path) {
  return (path.stem() == "_index" ? path.parent_path().filename() : path.stem()).string();
}

bool is_named_in(const std::string& lower_news, const std::string& path) {
  return std::ranges::any_of(split(replace_all(to_lower(name_of(path)), " ", "-"), '-'), [&](const std::string& word) {
    return word.size() >= 3 && lower_news.find(word) != std::string::npos;
  });
}

bool is_state(std::string_view name) {
  return name == "active" || name == "completed" || name == "someday";
}

bool may_create(const std::string& path, const Snapshot& snapshot, const Secrets& secrets) {
  if (path_fault(path) || !path.ends_with(".md") || !find_leaks(path, secrets).empty()) return false;
  const auto names = split(path, '/');
  const auto is_plain = [](unsigned char letter) {
    return letter >= 0x80 || std::isalnum(letter) != 0 || letter == '-';
  };
  const bool is_placed =
      names.size() == 3 && (names[0] == "entities" ? names[1] == "people" || names[1] == "projects"
                                                   : names[0] == "workstreams" && is_state(names[1]));
  return is_placed && names[2].size() <= 80 && std::ranges::all_of(name_of(path), is_plain) &&
         !snapshot.repository.find(snapshot.tree, path);
}

std::string new_note(const std::string& path) {
  const auto* type = is_within(path, "workstreams")       ? "workstream"
                     : is_within(path, "entities/people") ? "person"
                                                          : "project";
  return fmt::format("---\nid: \"{}\"\ntype: {}\n---\n", name_of(path), type);
}

void remove_fact(std::string& note, std::string_view given) {
  if (given.starts_with("- ")) given.remove_prefix(2);
  const auto at = note.find(fmt::format("\n- {}{}", given.substr(0, given.find(citation)), citation));
  if (at == std::string::npos) return;
  const auto end = note.find('\n', at + 1);
  // Someone may have added to the line.
  if (trim(std::string_view(note).substr(at, end - at)).ends_with("]])")) note.erase(at, end - at);
}

void add_fact(std::string& note, const std::string& fact, const Period& day) {
  if (fact.empty() || note.find("- " + fact + std::string(citation)) != std::string::npos) return;
  const std::string eol = note.find("\r\n") == std::string::npos ? "\n" : "\r\n";
  if (!note.empty() && !note.ends_with('\n')) note += eol;
  if (note.find(heading) == std::string::npos) note += fmt::format("{0}{1}{0}{0}", eol, heading);
  const auto next_section = note.find(eol + eol + "#", note.find(heading));
  note.insert(next_section == std::string::npos ? note.size() : next_section + eol.size(),
              fmt::format("- {} ({}){}", fact, link_to(day.path()), eol));
}

std::string destination_of(const Update& update, const Snapshot& snapshot) {
  const auto names = split(update.path, '/');
  if (names.size() != 3 || names[0] != "workstreams" || !is_state(names[1]) || !is_state(update.state.value_or("")))
    return update.path;
  const auto path = fmt::format("workstreams/{}/{}", update.state.value(), names[2]);
  return snapshot.repository.find(snapshot.tree, path) ? update.path : path;
}

}  // namespace

Subjects find_subjects(const Snapshot& snapshot, std::string_view news, std::size_t limit) {
  Subjects subjects;
  std::string others;
  const auto lower_news = to_lower(news);
  for (const char* folder : {"entities", "workstreams"}) {
    for (const auto& [path, id] : snapshot.files(folder)) {
      if (!path.ends_with(".md")) continue;
      subjects.blobs[path] = id;
      if ((is_named_in(lower_news, path) || is_within(path, "workstreams/active")) &&
          subjects.text.size() < limit / 2) {
        subjects.text +=
            fmt::format("<note path=\"{}\">\n{}\n</note>\n", path, clip(snapshot.repository.blob(id), longest_shown));
      } else if (others.size() < limit / 2) {
        others += path + "\n";
      }
    }
  }
  if (!others.empty()) subjects.text += "Other notes:\n" + others;
  return subjects;
}

Edits edits_for(const std::vector<Update>& updates, const Period& day, const Subjects& seen, const Snapshot& snapshot,
                const Secrets& secrets) {
  Edits edits;
  for (const auto& update : std::span(updates).first(std::min(updates.size(), most_updates))) {
    const auto known = seen.blobs.find(update.path);
    const bool is_new = known == seen.blobs.end();
    if (is_new ? !may_create(update.path, snapshot, secrets) : snapshot.id_of(update.path) != known->second) continue;
    const auto old = is_new ? new_note(update.path) : snapshot.repository.blob(known->second);
    const auto path = destination_of(update, snapshot);
    // Lines in UTF-8 would spoil a note in another encoding.
    if (!is_utf8(old) || old.find('\0') != std::string::npos || edits.contains(update.path) || edits.contains(path))
      continue;
    auto note = old;
    for (const auto& fact : update.outdated) remove_fact(note, fact);
    for (const auto& fact : std::span(update.facts).first(std::min(update.facts.size(), most_facts)))
      add_fact(note, as_line(fact, longest_fact, secrets), day);
    if (path != update.path && !is_new) {
      add_fact(note, "Moved to " + update.state.value(), day);
      edits[update.path] = std::nullopt;
    }
    if (note != old || edits.contains(update.path)) edits[path] = note;
  }
  return edits;
}

}  // namespace roost::memory::timeline
