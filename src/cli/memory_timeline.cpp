#include <unistd.h>

#include "base/file.hpp"
#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/fields.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

constexpr std::size_t most_messages = 1000;
constexpr std::size_t most_bytes = 512 << 10;

std::vector<std::string> setting_names() {
  return {"time_zone",   "model",        "keep_raw",   "keep_hourly", "keep_daily",
          "keep_weekly", "keep_monthly", "keep_comms", "keep_history"};
}

/// A JSON array, or an object a line.
std::vector<Json> parse_messages(std::string_view text) {
  if (trim(text).starts_with('[')) return from_json<std::vector<Json>>(parse_json(text));
  std::vector<Json> messages;
  for (const auto& line : split(text, '\n')) {
    try {
      if (!trim(line).empty()) messages.push_back(parse_json(line));
    } catch (const Error& error) {
      fail(ErrorKind::invalid, "message {}: {}; give a JSON object a line", messages.size() + 1, error.what());
    }
  }
  return messages;
}

boost::json::array take_batch(std::span<const Json>& messages) {
  boost::json::array batch;
  for (std::size_t bytes = 0; !messages.empty() && batch.size() < most_messages; messages = messages.subspan(1)) {
    bytes += json_text(messages.front()).size();
    if (bytes > most_bytes && !batch.empty()) break;
    batch.push_back(messages.front());
  }
  return batch;
}

Task<int> ingest(const Invocation& invocation) {
  const auto file = invocation.find("FILE").value_or("-");
  const auto messages = parse_messages(file == "-" ? read_to_end(STDIN_FILENO) : read_file(file));
  std::int64_t added = 0;
  std::int64_t repeated = 0;
  for (std::span rest(messages); !rest.empty();) {
    try {
      const auto reply = co_await call("POST", "/memory/messages", JsonObject{{"messages", take_batch(rest)}});
      added += count_in(reply, "added").value_or(0);
      repeated += count_in(reply, "repeated").value_or(0);
    } catch (const Error& error) {
      if (added + repeated == 0) throw;
      fail(error.kind(), "after the first {}, which are in: {}", added + repeated, error.what());
    }
  }
  print_result(invocation, JsonObject{{"added", added}, {"repeated", repeated}},
               fmt::format("Added {}; {} had come before.", added, repeated));
  co_return 0;
}

Task<int> condense(const Invocation& invocation) {
  const auto reply = co_await call("POST", "/memory/condense", invocation.texts({"now"}));
  print_result(invocation, reply,
               fmt::format("Summaries written: {}. Notes removed: {}.", count_in(reply, "written").value_or(0),
                           count_in(reply, "removed").value_or(0)));
  if (invocation.wants_json()) co_return 0;
  for (const auto& path : texts_in(reply, "updated")) print("Updated " + printable(path));
  for (const auto& path : texts_in(reply, "left")) say("Left as someone edited it: " + path);
  if (const auto error = text_in(reply, "model_error"); !error.empty()) say("Went on without the model: " + error);
  if (field(reply, "dropped_history") == true) say("Old history was dropped, so clones must be made again.");
  co_return 0;
}

Task<int> set(const Invocation& invocation) {
  const auto reply = co_await call("PATCH", "/memory/settings", invocation.texts(setting_names()));
  std::vector<Row> rows;
  for (const auto& name : setting_names()) rows.push_back({replace_all(name, "_", "-"), text_in(reply, name)});
  if (invocation.wants_json()) {
    print(json_text(reply));
  } else {
    print_table(rows);
  }
  co_return 0;
}

}  // namespace

void add_timeline_commands(std::vector<Command>& commands) {
  commands.push_back({"memory ingest",
                      "Add mail or chat to the timeline; a repeat has no effect",
                      {{"[FILE]", "A JSON object a line: source, id, time, from, to, subject, text [standard input]"}},
                      ingest});
  commands.push_back({"memory condense",
                      "Summarise the hours, days, weeks and months that have ended, and remove old notes",
                      {{"--now TIME", "Act as if it were that time, for retention too"}},
                      condense});
  commands.push_back({"memory set",
                      "Show or change the timeline's settings; `default` undoes a choice",
                      {{"--time-zone ZONE", "Like Europe/Paris [the host's]"},
                       {"--model NAME", "The one that writes summaries, or none [your default model]"},
                       {"--keep-raw AGE", "Like 36h, 14d, 8w, 2y or forever [14d]"},
                       {"--keep-hourly AGE", "[30d]"},
                       {"--keep-daily AGE", "[180d]"},
                       {"--keep-weekly AGE", "[2y]"},
                       {"--keep-monthly AGE", "[10y]"},
                       {"--keep-comms AGE", "[forever]"},
                       {"--keep-history AGE", "Drop the whole vault's older commits [forever]"}},
                      set});
}

}  // namespace roost::cli
