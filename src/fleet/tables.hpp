#pragma once

#include "store/database.hpp"

namespace roost::fleet {

/// The fleet's own tables in PostgreSQL. They say who may migrate the others, so they stand apart from the schemas, and
/// are in no backup. Each statement is a transaction of its own, on a connection that waits for no writer.
class Tables {
 public:
  explicit Tables(std::string url) : url_(std::move(url)) {}

  /// Makes those that are missing.
  Task<> prepare();

  template <class... Parameters>
  Task<store::Result> run(std::string statement, const Parameters&... parameters) {
    return execute(std::move(statement), {store::to_value(parameters)...});
  }

 private:
  Task<store::Result> execute(std::string statement, std::vector<store::Value> values);
  Task<> use(std::function<void(store::Connection&)> work);

  std::string url_;
  std::unique_ptr<store::Connection> connection_;
  Mutex turn_;
};

}  // namespace roost::fleet
