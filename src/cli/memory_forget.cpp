#include <unistd.h>

#include <iostream>

#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"
#include "cli/secret_input.hpp"

namespace roost::cli {
namespace {

constexpr std::size_t most_shown = 30;

bool has_anything(const Json& plan) {
  return count_in(plan, "commits") > 0 || count_in(plan, "messages") > 0 || !items_in(plan, "kept").empty();
}

void list(std::string_view heading, const std::vector<std::string>& items) {
  if (!items.empty()) say(heading);
  for (const auto& item : std::span(items).first(std::min(items.size(), most_shown))) say("  " + printable(item));
  if (items.size() > most_shown) say(fmt::format("  and {} more", items.size() - most_shown));
}

void show_plan(const Json& plan, bool is_text) {
  list(is_text ? "It will be taken out of:" : "These will go:", texts_in(plan, "paths"));
  list(is_text ? "And out of past versions of:" : "And these past files:", texts_in(plan, "past_paths"));
  list("And of work that was kept:", texts_in(plan, "kept"));
  say(
      fmt::format("Commits with it in their files: {}; in their messages: {}. All history is written anew, and every "
                  "clone must be made again.",
                  count_in(plan, "commits").value_or(0), count_in(plan, "messages").value_or(0)));
  list("These machines will be stopped, and their processes lost:", texts_in(plan, "machines"));
}

bool is_confirmed() {
  if (::isatty(STDIN_FILENO) != 1) return false;
  say("This cannot be undone. Type yes to go on:");
  std::string line;
  return std::getline(std::cin, line) && trim(line) == "yes";
}

Task<int> forget(const Invocation& invocation) {
  if (invocation.has("--path") == invocation.has("--text")) fail(ErrorKind::invalid, "give either --path or --text");
  JsonObject target;
  if (const auto path = invocation.find("--path")) target["path"] = require_utf8(*path);
  if (const auto text = invocation.find("--text")) {
    if (!is_utf8(*text)) fail(ErrorKind::invalid, "the text is not UTF-8");
    target["text"] = *text == "-" ? read_secret("The text") : *text;
  }

  const auto plan = co_await call("POST", "/memory/forget", target);
  if (has_anything(plan)) show_plan(plan, invocation.has("--text"));
  if (!invocation.has("--yes") && has_anything(plan) && !is_confirmed()) {
    print_result(invocation, plan);
    say("Nothing was erased. To go on, add --yes.");
    co_return 1;
  }
  // Also when nothing was found, since a machine that is asleep may have it unsaved.
  target["confirm"] = invocation.has("--yes") || has_anything(plan);
  const auto result = co_await call("POST", "/memory/forget", target);
  const bool is_done = field(result, "is_done") == true;
  if (!is_done && invocation.has("--path"))
    fail(ErrorKind::not_found, "memory has never had {}; `{} memory log` shows its paths",
         printable(invocation.get("--path"), 300), own_name());
  print_result(invocation, result,
               is_done
                   ? "Forgotten."
                   : "Nothing was erased: memory does not hold that text in that spelling. A search may find others.");
  list("Roost cannot reach it in:", texts_in(result, "unreachable"));
  co_return 0;
}

}  // namespace

void add_forget_command(std::vector<Command>& commands) {
  commands.push_back(
      {"memory forget",
       "Erase a note or a text from memory and all of its history; shows first what will go",
       {{"--path PATH", "A note, or a folder"},
        {"--text TEXT", "Wherever it is; - reads it from standard input, which the shell's history never sees"},
        {"--yes", "Do not ask"}},
       forget});
}

}  // namespace roost::cli
