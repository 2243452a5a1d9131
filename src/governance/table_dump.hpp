#pragma once

// Tables as JSON Lines, the same from either engine: an object for each row, by the names of its columns. Text that is
// not UTF-8 is {"base64": …}.

#include "base/fd.hpp"
#include "store/database.hpp"

namespace roost::governance {

/// These block. With `owner`, only that user's rows, and none of the columns that hold a credential's hash or a cipher.
void dump_table(store::Transaction& sql, const std::string& table, const std::optional<UserId>& owner,
                const fs::path& file);
void load_table(store::Transaction& sql, const std::string& table, const fs::path& file);

/// All that `from` has, into a database that has no tables yet, in one transaction. Gives the count of rows.
Task<std::int64_t> copy_tables(store::Database& from, store::Database& to, fs::path scratch);

struct DumpedRow {
  std::vector<std::string> columns;
  std::vector<store::Value> values;
};

/// Throws `invalid`.
DumpedRow parse_row(std::string_view line);

}  // namespace roost::governance
