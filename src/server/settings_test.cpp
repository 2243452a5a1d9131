#include "server/settings.hpp"

#include <cstdlib>

#include "base/testing.hpp"

namespace roost::server {
namespace {

struct SettingsTest : ::testing::Test {
  ScratchFolder folder = testing::temporary_folder();
  fs::path file = folder.path() / "roost.toml";

  Error refusal_of(std::string_view text) {
    write_file(file, text);
    return testing::error_of([&] { load_settings(file, {}); });
  }
};

TEST_F(SettingsTest, FlagsWinOverTheEnvironmentWhichWinsOverTheFile) {
  write_file(file, "idle_pause = 1\nidle_stop = '1s'\nlifetime = '1s'");
  ::setenv("ROOST_IDLE_STOP", "2s", 1);
  ::setenv("ROOST_LIFETIME", "2s", 1);
  const auto settings = load_settings(file, {{"lifetime", "3s"}});
  ::unsetenv("ROOST_IDLE_STOP");
  ::unsetenv("ROOST_LIFETIME");
  EXPECT_EQ(settings.idle_pause, 1s);
  EXPECT_EQ(settings.idle_stop, 2s);
  EXPECT_EQ(settings.lifetime, 3s);
}

TEST_F(SettingsTest, AnErrorNamesTheLineAndTheKey) {
  EXPECT_TRUE(testing::mentions(refusal_of("\nidle_puase = '1s'"), "line 2: unknown key 'idle_puase'"));
  EXPECT_TRUE(testing::mentions(refusal_of("ram_limit = 'lots'"), "line 1: ram_limit: 'lots' is not a size"));
  EXPECT_TRUE(testing::mentions(refusal_of("backend = 'docker'"), "'docker' is not a backend"));
  EXPECT_TRUE(testing::mentions(refusal_of("listen = 7420"), "listen: expected a string"));
  EXPECT_TRUE(testing::mentions(refusal_of("idle_pause = 60s"), "line 1: this is not valid TOML"));
}

TEST_F(SettingsTest, AFileFromWindowsIsReadAndAddedTo) {
  write_file(file, "\xEF\xBB\xBF# mine\r\nidle_pause = '5m'\r\n");
  remember_setting(file, "backend", "container");
  const auto settings = load_settings(file, {});
  EXPECT_EQ(settings.backend, "container");
  EXPECT_EQ(settings.idle_pause, 5min);
}

}  // namespace
}  // namespace roost::server
