#pragma once

#include <functional>
#include <map>

#include "base/async.hpp"
#include "base/json.hpp"

namespace roost::cli {

/// Its form says what it is:
///
///   --detach          a flag
///   --ram SIZE        an option with a value
///   --volume NAME...  one that may be given several times
///   ID                a required argument
///   COMMAND...        all the remaining arguments
///   [DIR]             an argument that may be left out; so is [COMMAND...]
struct Option {
  std::string form;
  std::string help;  ///< An option with none is for Roost's own use, and is not listed.
};

/// What a command was given, by the first word of each option's form.
class Invocation {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;

  explicit Invocation(Values values) : values_(std::move(values)) {}

  bool has(const std::string& name) const { return !all(name).empty(); }
  bool wants_json() const { return has("--json"); }
  const std::vector<std::string>& all(const std::string& name) const { return values_.at(name); }
  std::optional<std::string> find(const std::string& name) const;
  const std::string& get(const std::string& name) const { return all(name).at(0); }
  std::optional<std::int64_t> count(const std::string& name) const;

  /// A field for each of these that was given as an option: `repo_secret` for --repo-secret.
  JsonObject texts(const std::vector<std::string>& fields) const;

  /// `collection`/ID, for the argument ID.
  std::string path_of(std::string_view collection, const std::string& argument = "ID") const;

 private:
  Values values_;
};

/// JSON can carry only UTF-8, and to replace other bytes would change what runs.
std::string require_utf8(std::string text);

struct Command {
  std::string name;  ///< "ls", or "machine ls".
  std::string help;  ///< As an option's.
  std::vector<Option> options;

  /// Gives the exit code. Without it, this only names a group of commands.
  std::function<Task<int>(const Invocation&)> run;

  /// For a command whose other exit codes are those of the program that it runs.
  std::optional<int> failure_code;
};

}  // namespace roost::cli
