#include <unistd.h>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"
#include "cli/secret_input.hpp"
#include "memory/search/results.hpp"
#include "memory/search/text.hpp"

namespace roost::cli {
namespace {

/// The server reads no more of a query, and a request's head has a limit.
constexpr std::size_t longest_query = 4000;

void print_text(const Invocation& invocation, const Json& reply, std::string_view text, std::string_view if_empty) {
  print_result(invocation, reply, text.substr(0, text.size() - 1));
  if (text.empty() && !invocation.wants_json()) say(if_empty);
}

Task<int> search(const Invocation& invocation) {
  http::Query query{{"q", join(invocation.all("QUERY"), " ").substr(0, longest_query)}};
  for (const std::string name : {"limit", "folder", "type", "since", "until", "after"}) {
    if (const auto value = invocation.find("--" + name)) query[name] = *value;
  }
  const auto reply = co_await call("GET", http::with_query("/memory/search", query));
  print_text(invocation, reply, to_text(from_json<std::vector<memory::Hit>>(reply.at("items"))), "No note matches.");
  co_return 0;
}

Task<int> show(const Invocation& invocation) {
  http::Query query{{"note", invocation.get("NOTE")}};
  if (const auto commit = invocation.find("--at")) query["commit"] = *commit;
  const auto reply = co_await call("GET", http::with_query("/memory/note", query));
  const auto note = from_json<memory::Shown>(reply);
  if (invocation.wants_json()) {
    print(json_text(reply));
  } else if (::isatty(STDOUT_FILENO) != 0) {
    // An agent wrote it, so it may not steer the terminal.
    for (const auto line : memory::lines_of(note.text)) print(printable(line, line.size()));
  } else {
    query["path"] = is_utf8(query["note"]) ? note.path : query["note"];
    query.erase("note");
    co_await pass_on(false, co_await fetch_bytes(http::with_query("/memory/files", query)));
  }
  co_return 0;
}

Task<int> links(const Invocation& invocation) {
  const http::Query query{{"note", invocation.get("NOTE")}};
  const auto reply = co_await call("GET", http::with_query("/memory/links", query));
  print_text(invocation, reply, to_text(from_json<memory::Links>(reply)), "It has no links, and none leads to it.");
  co_return 0;
}

Task<int> lint(const Invocation& invocation) {
  const auto reply = co_await call("GET", "/memory/lint");
  print_text(invocation, reply, to_text(from_json<std::vector<memory::Problem>>(reply.at("items"))), "All is well.");
  co_return 0;
}

std::string describe_embeddings(const Json& status) {
  const auto& endpoint = field(status, "endpoint");
  if (endpoint.is_null()) return "There is no embeddings endpoint, so search goes by words alone.";
  auto text =
      fmt::format("{} at {}; {} of {} notes await their vectors.", text_in(endpoint, "model"), text_in(endpoint, "url"),
                  count_in(status, "pending").value_or(0), count_in(status, "notes").value_or(0));
  if (const auto error = text_in(status, "error"); !error.empty())
    text += "\nThe last call failed: " + printable(error);
  return text;
}

Task<int> embeddings(const Invocation& invocation) {
  auto wanted = invocation.texts({"url", "model"});
  if (!wanted.empty() && (wanted.size() < 2 || invocation.has("--off")))
    fail(ErrorKind::invalid, "give both --url and --model, or --off alone");
  if (!wanted.empty()) wanted["key"] = read_optional_secret("The API key, if it needs one");
  const auto* method = invocation.has("--off") ? "DELETE" : wanted.empty() ? "GET" : "PUT";
  const auto status = co_await call(method, "/memory/embeddings", wanted.empty() ? Json() : Json(wanted));
  print_result(invocation, status, describe_embeddings(status));
  co_return 0;
}

}  // namespace

void add_search_commands(std::vector<Command>& commands) {
  const Option note{"NOTE", "Its path, id, alias or file name"};
  commands.push_back({"memory search",
                      "Find notes, best first",
                      {{"[QUERY...]", "Any text; put -- before one that begins with a dash"},
                       {"--limit N", "[10]"},
                       {"--folder FOLDER", "Only below this folder"},
                       {"--type TYPE", "Only notes of this type"},
                       {"--since DATE", "Only notes dated then or later: 2026-03-14, 2026-03 or 2026"},
                       {"--until DATE", "Only notes dated then or earlier"},
                       {"--after NEXT", "The page after the one that gave this"}},
                      search});
  commands.push_back(
      {"memory show", "Print a note; a pipe gets its exact bytes", {note, {"--at COMMIT", "As it was there"}}, show});
  commands.push_back({"memory links", "List a note's links, and those that lead to it", {note}, links});
  commands.push_back({"memory lint", "List broken links, bad front matter, duplicate ids and conflicts", {}, lint});
  commands.push_back({"memory embeddings",
                      "Show or set the endpoint that makes search hybrid, with its API key from standard input",
                      {{"--url BASE", "Of an OpenAI-compatible API, which is sent the text of every note"},
                       {"--model MODEL", "The provider's id for it"},
                       {"--off", "Search by words alone"}},
                      embeddings});
}

}  // namespace roost::cli
