#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"

namespace roost::cli {

/// A session's open approvals, of which a chat asks about one at a time.
class ApprovalPrompt {
 public:
  struct Answer {
    std::string path;
    JsonObject body;
  };

  void open(const Json& approval);
  void close(const std::string& id);

  /// The one that is being asked about, or null. It stays until it is closed, so an answer cannot slip to another.
  const Json& current() const { return current_; }
  std::size_t waiting() const { return waiting_.size(); }

  /// Takes up the newest if there is no current one, and says whether it did.
  bool advance();

  /// "y/n/a"
  std::string choices() const;
  std::string legend() const;

  /// Nothing unless the line answers the current one.
  std::optional<Answer> interpret(std::string_view line) const;

 private:
  bool is_question() const;
  bool offers(std::string_view scope) const;

  Json current_;
  std::vector<Json> waiting_;
};

}  // namespace roost::cli
