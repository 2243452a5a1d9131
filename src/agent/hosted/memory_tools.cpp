#include "agent/hosted/memory_tools.hpp"

#include "agent/hosted/edits.hpp"
#include "base/digest.hpp"
#include "base/log.hpp"
#include "memory/clones.hpp"
#include "memory/search/briefing.hpp"
#include "memory/search/links.hpp"
#include "memory/search/search.hpp"
#include "memory/search/text.hpp"

namespace roost::agent {
namespace {

using machine::MemoryAccess;

constexpr std::size_t most_backlinks = 20;

using Rewrite = std::function<std::string(const std::optional<std::string>& old)>;

/// What the agent has written in /memory with its other tools counts too.
Task<memory::Reach> begin_reading(const Use& use) {
  const auto machine = use.turn.machine();
  if (machine && machine->record().state == machine::State::running) co_await use.services.memory.clones.save(machine);
  co_return memory::Reach{use.turn.session().owner, memory::folders_of(use.turn.session().machine_spec)};
}

Task<Result> search(const Use& use) {
  co_return Result{co_await search_memory(use.services.memory, co_await begin_reading(use), use.input)};
}

Task<Result> read(const Use& use) {
  co_return Result{co_await read_note(use.services.memory, co_await begin_reading(use), use.input)};
}

std::string hash_of(const std::optional<std::string>& bytes) {
  return bytes ? sha256(*bytes) : "";
}

/// False if another writer changed the note first.
Task<bool> try_change(const Use& use, memory::Vault& vault, std::string path, const Rewrite& rewrite) {
  const auto old = co_await vault.read([&](const memory::Snapshot& snapshot) { return snapshot.read(path); });
  if (is_changed_already(use, hash_of(old))) co_return true;
  const auto bytes = rewrite(old);
  if (const auto fault = secret_fault(path, bytes, old.value_or(""), vault.complete({})))
    fail(ErrorKind::invalid, "nothing was written: {}", *fault);
  use.progress() =
      to_json(Change{hash_of(old), sha256(bytes), old ? std::optional(clip(*old, largest_field)) : std::nullopt});
  co_await use.journal.flush();

  const auto& session = use.turn.session();
  const memory::Authorship authorship{session.agent, (old ? "Update " : "Add ") + printable(path), session.id};
  bool is_as_read = false;
  co_await vault.write(authorship, [&](const memory::Snapshot& snapshot) {
    is_as_read = snapshot.read(path) == old;
    return is_as_read ? memory::Edits{{path, bytes}} : memory::Edits();
  });
  if (!is_as_read) use.progress() = nullptr;
  co_return is_as_read;
}

Task<std::optional<std::string>> replaced_text(const Use& use) {
  const auto path = memory::path_in_vault(use.input["path"].text());
  const auto reach = co_await begin_reading(use);
  if (memory::path_fault(path) || !reach.folders.covers(path)) co_return std::nullopt;
  auto& vault = use.services.memory.vaults.of(reach.owner).vault;
  co_return co_await vault.read([&](const memory::Snapshot& snapshot) { return snapshot.read(path); });
}

Task<> change(const Use& use, Rewrite rewrite) {
  const auto path = note_path_in(use.input);
  const auto reach = co_await begin_reading(use);
  if (!reach.folders.covers(path))
    fail(ErrorKind::forbidden, "you may write only in {}", join(reach.folders.names, ", "));
  auto& vault = use.services.memory.vaults.of(reach.owner).vault;
  // Or what was read could be written back after it had been forgotten.
  const auto held = co_await vault.lease();
  for (bool is_done = false; !is_done;) is_done = co_await try_change(use, vault, path, rewrite);
  if (const auto machine = use.turn.machine()) use.services.memory.clones.begin_catch_up(machine);
}

Task<Result> write(const Use& use) {
  co_await change(use, [&](const auto& /*old*/) { return use.input["content"].text(); });
  use.action.diffs.at(0).old_text = from_json<Change>(use.progress()).old_text;
  co_return Result{"Saved."};
}

Task<Result> edit(const Use& use) {
  co_await change(use, [&](const auto& old) { return edited_note(old, use.input); });
  co_return Result{"Saved."};
}

std::vector<Tool> reading_tools() {
  return {{.name = "memory_search",
           .kind = "search",
           .description = "Finds notes in the user's long-term memory, best first, each with a passage.",
           .parameters = {{"query", "string", "Words, or a question; empty to list what a filter allows", true},
                          {"folder", "string", "Only below this folder"},
                          {"type", "string", "Only notes of this type"},
                          {"since", "string", "Only notes dated then or later, like 2026-03-14"},
                          {"until", "string", "Only notes dated then or earlier"},
                          {"limit", "integer", "How many; 10 by default"}},
           .run = search,
           .is_exempt = true},
          {.name = "memory_read",
           .kind = "read",
           .description = "Reads a note of memory, and names those that link to it.",
           .parameters = {{"note", "string", "Its path, or the name in a [[link]]", true},
                          {"offset", "integer", "The first line, from 1"},
                          {"limit", "integer", "How many lines"}},
           .run = read,
           .is_exempt = true}};
}

std::vector<Tool> writing_tools() {
  const Parameter path{"path", "string", "In memory, like entities/people/ada.md", true};
  return {{.name = "memory_write",
           .kind = "edit",
           .description = "Makes or replaces a note of memory. Search first, and edit a note that exists rather than "
                          "start another. Begin it with YAML front matter: id, type and aliases.",
           .parameters = {path, {"content", "string", "All of its text", true}},
           .run = write,
           .preview = [](Peek input) { return std::vector{diff_of(input, "", "content")}; },
           .replaced = replaced_text},
          {.name = "memory_edit",
           .kind = "edit",
           .description = "Replaces one exact piece of a note of memory.",
           .parameters = {path,
                          {"old_text", "string", "It must be in the note exactly once", true},
                          {"new_text", "string", "What takes its place", true},
                          {"all", "boolean", "Replace it wherever it is"}},
           .run = edit,
           .preview = [](Peek input) { return std::vector{diff_of(input, "old_text", "new_text")}; }}};
}

}  // namespace

Task<std::string> search_memory(const memory::Memory& memory, memory::Reach reach, Peek input) {
  http::Query fields{{"q", input["query"].text()}};
  for (const char* name : {"folder", "type", "since", "until"}) fields[name] = input[name].text();
  if (const auto limit = input["limit"].integer())
    fields["limit"] = std::to_string(std::clamp<std::int64_t>(*limit, 1, 50));
  const auto page = co_await memory.search.find(reach, memory::Query::parse(fields));
  co_return page.items.empty() ? "No note matches." : to_text(page.items);
}

Task<std::string> read_note(const memory::Memory& memory, memory::Reach reach, Peek input) {
  const auto note = co_await memory.search.show(reach, input["note"].text());
  std::set<std::string> sources;
  for (const auto& link : (co_await memory.search.links(reach, note.path)).backlinks) {
    if (sources.size() < most_backlinks) sources.insert(printable(link.path.value_or("")));
  }
  co_return fmt::format("[{}{}{}]\n{}", printable(note.path), sources.empty() ? "" : ", linked from ",
                        join({sources.begin(), sources.end()}, ", "), page_of(note.text, input));
}

std::string note_path_in(Peek input) {
  auto path = memory::path_in_vault(input["path"].text());
  if (const auto fault = memory::path_fault(path)) throw Error(ErrorKind::invalid, *fault);
  if (!memory::is_note(path)) fail(ErrorKind::invalid, "a note's path must end in .md");
  return path;
}

std::string edited_note(const std::optional<std::string>& old, Peek input) {
  if (!old) fail(ErrorKind::not_found, "there is no note at that path");
  if (old->find('\0') != std::string::npos) return edited_text(memory::decode_note(*old), input);
  // Any other encoding is a guess, so its bytes stay as they are, and only ASCII can go among them.
  const auto given = input["old_text"].text() + input["new_text"].text();
  if (!is_utf8(*old) && std::ranges::any_of(given, [](unsigned char byte) { return byte >= 0x80; }))
    fail(ErrorKind::invalid, "the note is not UTF-8, so this can change only its ASCII; or write it anew");
  return edited_text(*old, input);
}

std::vector<Tool> memory_tools(const session::Facts& session) {
  const auto access = session.machine_spec.memory;
  auto tools = access == MemoryAccess::none ? std::vector<Tool>() : reading_tools();
  if (access == MemoryAccess::read_write) std::ranges::move(writing_tools(), std::back_inserter(tools));
  return tools;
}

Task<std::vector<model::Part>> recall(const Services& services, const session::Facts& session,
                                      const std::vector<model::Message>& conversation) {
  std::vector<model::Part> parts;
  if (session.machine_spec.memory == MemoryAccess::none) co_return parts;
  try {
    const auto folders = memory::folders_of(session.machine_spec);
    const auto brief = [&](const memory::Snapshot& snapshot) { return memory::briefing_of(snapshot, folders); };
    for (const auto& text :
         co_await within(3s, "opening memory", services.memory.vaults.of(session.owner).vault.read(brief))) {
      const auto has_it = [&](const model::Message& message) {
        return std::ranges::count(message.parts, text, &model::Part::text) > 0;
      };
      if (std::ranges::none_of(conversation, has_it)) parts.push_back({.text = text});
    }
  } catch (const Error& error) {
    log::warn("{} goes without its briefing: {}", session.id, error.what());
  }
  co_return parts;
}

}  // namespace roost::agent
