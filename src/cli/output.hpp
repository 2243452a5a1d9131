#pragma once

#include "cli/invocation.hpp"

namespace roost::cli {

/// Thrown when whoever reads our output has gone, as `head` does. It ends the program quietly.
struct OutputClosed {};

/// A line on standard output: the result.
void print(std::string_view line);

/// A line on standard error: progress, hints and errors.
void say(std::string_view line);

/// A command's own bytes, as they are.
Task<> pass_on(bool is_error, std::string_view bytes);

/// The JSON if it was asked for, and otherwise the line, unless that is empty.
void print_result(const Invocation& invocation, const Json& json, std::string_view line = "");

using Row = std::vector<std::string>;
void print_table(const std::vector<Row>& rows);

/// A list as JSON, or as a table with a row for each item.
template <class Item, class ToRow>
void print_list(const Invocation& invocation, const Json& list, Row heading, ToRow to_row) {
  if (invocation.wants_json()) return print(json_text(list));
  std::vector<Row> rows{std::move(heading)};
  for (const auto& item : from_json<std::vector<Item>>(list.at("items"))) rows.push_back(to_row(item));
  print_table(rows);
}

/// "3m"
std::string roughly(Duration duration);

/// "3m ago"
std::string age(Time time);

/// How the user can run this program again: `roost` if that finds it, and otherwise its path.
std::string own_name();

}  // namespace roost::cli
