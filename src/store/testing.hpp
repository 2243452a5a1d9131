#pragma once

// For unit tests: a fixture that runs each of its tests on SQLite and on PostgreSQL.

#include "base/testing.hpp"
#include "store/database.hpp"

namespace roost::store {

class OnBothEngines : public ::testing::TestWithParam<std::string> {
 protected:
  /// To this test's own database, which is empty at first.
  std::unique_ptr<Connection> connect() const;

  ScratchFolder folder = testing::temporary_folder();
  std::string postgres_url = GetParam() == "PostgreSQL" ? make_postgres_database() : "";
  Database database{[this] { return connect(); }};

 private:
  static std::string make_postgres_database();
};

}  // namespace roost::store

#define ROOST_ON_BOTH_ENGINES(Fixture)                                           \
  INSTANTIATE_TEST_SUITE_P(, Fixture, ::testing::Values("SQLite", "PostgreSQL"), \
                           [](const auto& engine) { return engine.param; })
