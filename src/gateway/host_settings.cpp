#include "gateway/host_settings.hpp"

#include <toml++/toml.h>

#include "base/log.hpp"
#include "http/url.hpp"

namespace roost::gateway {
namespace {

using Urls = std::vector<std::string>;
using Values = std::map<std::string, std::string>;

/// A file that cannot be read has no settings for this user, as far as the tool itself is concerned.
std::string text_of(const fs::path& file) {
  try {
    auto text = read_file(file);
    return text.erase(0, text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  } catch (const Error&) {
    return {};
  }
}

Urls words_of(std::string text, std::string_view separators = "") {
  std::ranges::replace_if(
      text,
      [&](char letter) {
        return std::isspace(static_cast<unsigned char>(letter)) != 0 ||
               separators.find(letter) != std::string_view::npos;
      },
      ' ');
  return split(text, ' ');
}

/// The lines "key = value" of each file in turn, with indented lines that go on from them. Sections are ignored.
Values read_values(const std::vector<fs::path>& files, std::string_view separators = "=") {
  Values values;
  for (const auto& file : files) {
    std::string key;
    for (const auto& line : split(text_of(file), '\n')) {
      const auto content = trim(line);
      if (content.empty() || content.starts_with('#') || content.starts_with(';')) continue;
      if (!key.empty() && content.starts_with("http") && line.front() <= ' ') {
        values[key] += " " + std::string(content);
      } else if (const auto equals = content.find_first_of(separators); equals != std::string_view::npos) {
        key = to_lower(trim(content.substr(0, equals)));
        if (!key.starts_with('@')) std::ranges::replace(key, '_', '-');
        values[key] = trim(content.substr(equals + 1));
      }
    }
  }
  return values;
}

class Reader {
 public:
  Reader(const HostSettings& host, image::Registries defaults) : host_(host), found_(std::move(defaults)) {}

  image::Registries read() {
    read_apt();
    read_npm();
    read_pip();
    read_cargo();
    read_go();
    return std::move(found_);
  }

 private:
  fs::path folder(const std::string& variable, const fs::path& otherwise) const {
    return host_.variable(variable).value_or(otherwise);
  }

  fs::path home() const { return folder("HOME", host_.root); }
  fs::path config_home() const { return folder("XDG_CONFIG_HOME", home() / ".config"); }

  fs::path prefix_of(std::string_view program) const {
    return host_.find_program(program).value_or(host_.root / "usr/bin/none").parent_path().parent_path();
  }

  void take_variable(Values& values, const std::string& key, const std::string& variable) const {
    if (const auto value = host_.variable(variable)) values[key] = *value;
  }

  void add(const std::string& tool, const Urls& words) {
    for (const auto& word : words) {
      if (const auto url = http::parse_url(word)) found_[tool].push_back(url->str());
    }
  }

  void replace(const std::string& tool, const Urls& words) {
    if (words.empty()) return;
    found_[tool].clear();
    add(tool, words);
    if (found_[tool].empty() && tool != "go")
      log::warn("this host's setting for {}'s registry is not a valid URL", tool);
  }

  /// In addition to the image's own sources, which the machine goes on using.
  void read_apt() {
    std::vector<fs::path> files{host_.root / "etc/apt/sources.list"};
    std::error_code missing;
    for (const auto& entry : fs::directory_iterator(host_.root / "etc/apt/sources.list.d", missing)) {
      if (entry.path().extension() == ".list" || entry.path().extension() == ".sources") files.push_back(entry);
    }
    for (std::size_t at = 0; at < files.size() && at < 1000; ++at) {
      for (const auto& line : split(text_of(files[at]), '\n')) {
        const auto words = words_of(line.substr(0, line.find('#')));
        add("apt", words);
        for (const std::string_view word : words) {
          if (word.starts_with("mirror+file:")) files.push_back(host_.root / fs::path(word.substr(12)).relative_path());
        }
      }
    }
  }

  void read_npm() {
    auto values = read_values({host_.root / "etc/npmrc", prefix_of("node") / "etc/npmrc",
                               folder("NPM_CONFIG_USERCONFIG", home() / ".npmrc")});
    take_variable(values, "registry", "NPM_CONFIG_REGISTRY");
    take_variable(values, "registry", "npm_config_registry");
    replace("npm", words_of(values["registry"], "\"'"));
    for (const auto& [key, value] : values) {
      if (key.starts_with('@') && key.ends_with(":registry")) add("npm " + key, words_of(value, "\"'"));
    }
  }

  void read_pip() {
    auto values =
        read_values({host_.root / "etc/xdg/pip/pip.conf", host_.root / "etc/pip.conf", home() / ".pip/pip.conf",
                     config_home() / "pip/pip.conf", prefix_of("pip") / "pip.conf", folder("PIP_CONFIG_FILE", "")},
                    "=:");
    take_variable(values, "index-url", "PIP_INDEX_URL");
    take_variable(values, "extra-index-url", "PIP_EXTRA_INDEX_URL");
    // Many mirrors of the index link to the usual host for the files, so that one stays.
    const auto usual = found_["pip"];
    replace("pip", words_of(values["index-url"]));
    if (!usual.empty() && !found_["pip"].empty() && found_["pip"] != usual)
      add("pip", {usual.begin() + 1, usual.end()});
    add("pip extra", words_of(values["extra-index-url"]));
  }

  void read_cargo() {
    const auto file = folder("CARGO_HOME", home() / ".cargo") / "config.toml";
    try {
      const auto table = toml::parse(text_of(file) + text_of(fs::path(file).replace_extension()));
      const auto name = table["source"]["crates-io"]["replace-with"].value_or(std::string());
      const auto index =
          table["source"][name]["registry"].value_or(table["registries"][name]["index"].value_or(std::string()));
      // An index in Git takes more than downloads.
      if (index.starts_with("sparse+")) replace("cargo", {index.substr(7)});
    } catch (const toml::parse_error& error) {
      log::warn("{} is not valid TOML, at line {}", file.string(), error.source().begin.line);
    }
  }

  void read_go() {
    auto values = read_values({prefix_of("go") / "go.env", folder("GOENV", config_home() / "go/env")});
    take_variable(values, "goproxy", "GOPROXY");
    take_variable(values, "gosumdb", "GOSUMDB");
    replace("go", words_of(values["goproxy"], ",|\"'"));
    if (values["gosumdb"] == "off") found_.erase("gosum");
  }

  const HostSettings& host_;
  image::Registries found_;
};

}  // namespace

image::Registries find_registries(const HostSettings& host, const image::Registries& defaults) {
  return Reader(host, defaults).read();
}

}  // namespace roost::gateway
