#include "governance/table_dump.hpp"

#include <fcntl.h>

#include <fstream>

#include "base/digest.hpp"
#include "base/file.hpp"

namespace roost::governance {
namespace {

Json json_of(const store::Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return nullptr;
  return is_utf8(*text) ? Json(*text) : JsonObject{{"base64", to_base64(*text)}};
}

store::Value value_of(const Json& json) {
  if (json.is_null()) return {};
  if (json.is_string()) return from_json<std::string>(json);
  if (!json.is_object()) return from_json<std::int64_t>(json);
  return from_base64(from_json<std::map<std::string, std::string>>(json)["base64"]);
}

bool is_credential(const std::string& table, const std::string& column) {
  return column == "sealed" || column == "address_hash" || (column == "hash" && table != "audit");
}

/// A server of tools may have been given a key as it is, in a header or a variable.
void blank_keys(JsonObject& tool_server) {
  auto request = parse_json(from_json<std::string>(tool_server.at("server")));
  for (const char* name : {"headers", "env"}) request.as_object().erase(name);
  tool_server["server"] = to_json(json_text(request));
}

}  // namespace

void dump_table(store::Transaction& sql, const std::string& table, const std::optional<UserId>& owner,
                const fs::path& file) {
  const auto output = Fd::open(file, O_WRONLY | O_CREAT | O_TRUNC);
  std::string lines;
  const auto take = [&](const std::vector<std::string>& columns, const store::Row& row) {
    JsonObject fields;
    for (std::size_t at = 0; at < columns.size(); ++at) {
      if (!owner || !is_credential(table, columns[at])) fields[columns[at]] = json_of(row.values.at(at));
    }
    if (owner && table == "tool_servers") blank_keys(fields);
    lines += json_text(fields) + "\n";
    if (lines.size() > (1 << 20)) write_all(output.get(), std::exchange(lines, {}));
  };
  const auto all = "SELECT * FROM " + table;
  owner ? sql.scan(take, all + (table == "users" ? " WHERE id = ?" : " WHERE owner_id = ?"), owner)
        : sql.scan(take, all);
  write_all(output.get(), lines);
}

DumpedRow parse_row(std::string_view line) {
  DumpedRow row;
  for (const auto& [column, value] : decode<std::map<std::string, Json>>(line)) {
    // It becomes part of a statement.
    if (column.empty() || column.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string::npos)
      fail(ErrorKind::invalid, "'{}' cannot name a column", printable(column, 40));
    row.columns.push_back(column);
    row.values.push_back(value_of(value));
  }
  return row;
}

void load_table(store::Transaction& sql, const std::string& table, const fs::path& file) {
  std::ifstream input(file);
  for (std::string line; std::getline(input, line);) {
    const auto [columns, values] = parse_row(line);
    sql.execute_with(fmt::format("INSERT INTO {} ({}) VALUES ({})", table, join(columns, ", "),
                                 join(std::vector<std::string>(columns.size(), "?"), ", ")),
                     values);
  }
  if (!input.eof()) fail(ErrorKind::invalid, "the backup's table {} cannot be read", table);
}

Task<std::int64_t> copy_tables(store::Database& from, store::Database& to, fs::path scratch) {
  const ScratchFolder folder(scratch);
  const auto tables = store::tables_of(from.schemas());
  const auto count_of = [](store::Transaction& sql, const std::string& table) {
    return sql.query_one("SELECT COUNT(*) FROM " + table).value().get<std::int64_t>(0);
  };
  std::map<std::string, std::int64_t> counts;
  co_await from.read([&](store::Transaction& sql) {
    for (const auto& table : tables) {
      dump_table(sql, table, {}, folder.path() / table);
      counts[table] = count_of(sql, table);
    }
  });
  co_return co_await to.write([&](store::Transaction& sql) {
    if (!store::Database::versions(sql).empty())
      fail(ErrorKind::conflict, "that database has Roost's tables already; name an empty one");
    store::Database::migrate(sql, from.schemas());
    sql.execute("DELETE FROM users");
    std::int64_t total = 0;
    for (const auto& table : tables) {
      load_table(sql, table, folder.path() / table);
      if (count_of(sql, table) != counts[table]) fail(ErrorKind::internal, "the table {} did not arrive whole", table);
      total += counts[table];
    }
    return total;
  });
}

}  // namespace roost::governance
