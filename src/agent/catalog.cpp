#include "agent/catalog.hpp"

#include <toml++/toml.h>

#include "base/file.hpp"
#include "image/image_store.hpp"
#include "model/models.hpp"

namespace roost::agent {
namespace {

constexpr std::string_view built_in_harnesses =
#include "harnesses.toml.inc"
    ;

/// Lays `node` over `json`, table by table.
void merge(Json& json, const toml::node& node) {
  if (const auto* table = node.as_table()) {
    if (!json.is_object()) json = JsonObject();
    for (const auto& [key, value] : *table) merge(json.as_object()[key.str()], value);
  } else if (const auto* array = node.as_array()) {
    auto& items = json.emplace_array();
    for (const auto& item : *array) merge(items.emplace_back(nullptr), item);
  } else if (node.is_string()) {
    json = node.as_string()->get();
  } else if (node.is_boolean()) {
    json = node.as_boolean()->get();
  } else {
    json = node.is_integer() ? Json(node.as_integer()->get()) : Json(node.value_or(-1.0));
  }
}

Definition define(const std::string& name, const Json& json) {
  image::check_name("agent-" + name, "an agent");
  if (name == "shell" || name == "profile") fail(ErrorKind::invalid, "that name is taken");
  if (!json.is_object()) fail(ErrorKind::invalid, "an agent is a table, like [{}]", name);
  if (!json.get_object().contains("command") && !json.get_object().contains("packages")) {
    return from_json<Persona>(json, UnknownFields::refuse);
  }
  auto harness = from_json<Harness>(json, UnknownFields::refuse);
  if (harness.command.empty()) fail(ErrorKind::invalid, "command must name a program");
  for (const auto& [api, settings] : harness.api) parse_enum<model::Api>(api);
  return harness;
}

}  // namespace

std::map<std::string, Definition> read_catalog(const fs::path& file) {
  Json all = JsonObject{{"roost", JsonObject{{"description", "Roost's own loop, in the server"}}}};
  static const auto built_in = toml::parse(built_in_harnesses);
  merge(all, built_in);
  toml::table given;
  try {
    given = toml::parse(read_file_if_present(file).value_or(""));
  } catch (const toml::parse_error& error) {
    fail(ErrorKind::invalid, "{}, line {}: this is not valid TOML in UTF-8: {}", file.string(),
         error.source().begin.line, printable(error.description()));
  }
  merge(all, given);

  std::map<std::string, Definition> catalog;
  for (const auto& entry : all.as_object()) {
    const std::string name = entry.key();
    try {
      catalog.emplace(name, define(name, entry.value()));
    } catch (const Error& error) {
      const auto* node = given.get(name);
      fail(ErrorKind::invalid, "{}, line {}: {}: {}", file.string(), node != nullptr ? node->source().begin.line : 0,
           printable(name, 70), error.what());
    }
  }
  return catalog;
}

}  // namespace roost::agent
