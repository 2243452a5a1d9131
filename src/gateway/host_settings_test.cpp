#include "gateway/host_settings.hpp"

#include "base/testing.hpp"

namespace roost::gateway {
namespace {

using Urls = std::vector<std::string>;

struct HostSettingsTest : ::testing::Test {
  ScratchFolder root = testing::temporary_folder();
  std::map<std::string, std::string> variables{{"HOME", root.path() / "home"}};
  image::Registries defaults{{"apt", {"http://apt.image.test/"}},
                             {"go", {"https://go.image.test"}},
                             {"npm", {"https://npm.image.test/"}},
                             {"pip", {"https://pip.image.test/simple", "https://files.image.test"}}};

  void write(const std::string& path, std::string_view text) const {
    fs::create_directories((root.path() / path).parent_path());
    write_file(root.path() / path, text);
  }

  image::Registries found() {
    const auto variable = [&](const std::string& name) {
      return variables.contains(name) ? std::optional(variables[name]) : std::nullopt;
    };
    return find_registries({root.path(), variable, [](std::string_view) { return std::nullopt; }}, defaults);
  }
};

TEST_F(HostSettingsTest, AHostWithNoToolsHasTheImagesDefaults) {
  EXPECT_EQ(found(), defaults);
}

TEST_F(HostSettingsTest, AptsSourcesAreReadInBothFormsAndThroughMirrorLists) {
  write("etc/apt/sources.list", "deb [arch=amd64] https://me:pw@one.test/debian stable main # http://no.test\n");
  write("etc/apt/sources.list.d/a.sources", "# http://no.test\nURIs: http://two.test mirror+file:///etc/apt/list\n");
  write("etc/apt/sources.list.d/old.list.save", "deb http://no.test stable main\n");
  write("etc/apt/list", "https://three.test\tpriority:1\n");
  EXPECT_EQ(found()["apt"],
            (Urls{"http://apt.image.test/", "https://one.test/debian", "http://two.test", "https://three.test"}));
}

TEST_F(HostSettingsTest, AMirrorReplacesTheDefaultAndAVariableReplacesAFile) {
  write("etc/npmrc", "registry=https://system.test/\n");
  write("home/.npmrc", "\xEF\xBB\xBFregistry = \"https://user.test/\"\r\n@ours:registry=https://scope.test/\r\n");
  write("etc/pip.conf",
        "[global]\nindex_url: https://pip.test/s\nextra-index-url =\n  https://a.test/?k=v\n  https://b.test\n");
  variables["GOPROXY"] = "https://go.test|https://go2.test,direct";
  auto registries = found();
  EXPECT_EQ(registries["npm"], Urls{"https://user.test/"});
  EXPECT_EQ(registries["npm @ours:registry"], Urls{"https://scope.test/"});
  EXPECT_EQ(registries["pip"], (Urls{"https://pip.test/s", "https://files.image.test"}));
  EXPECT_EQ(registries["pip extra"], (Urls{"https://a.test/", "https://b.test"}));
  EXPECT_EQ(registries["go"], (Urls{"https://go.test", "https://go2.test"}));

  variables["npm_config_registry"] = "https://variable.test/";
  EXPECT_EQ(found()["npm"], Urls{"https://variable.test/"});
}

}  // namespace
}  // namespace roost::gateway
