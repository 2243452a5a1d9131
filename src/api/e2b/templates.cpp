// What a sandbox can start from: an image, or a snapshot, which is a checkpoint that outlives its machine.

#include "api/e2b/control.hpp"

namespace roost::api::e2b {
namespace {

using machine::Checkpoint;

const std::string holder = "snapshot";

/// Of "team/name:tag". The tag is "default" if there is none.
std::pair<std::string, std::string> name_and_tag(std::string_view text) {
  text.remove_prefix(text.rfind('/') + 1);
  const auto colon = text.find(':');
  return {to_lower(text.substr(0, colon)),
          colon == std::string_view::npos ? "default" : std::string(text.substr(colon + 1))};
}

std::string full_name(std::string_view text) {
  const auto [name, tag] = name_and_tag(text);
  return name + ":" + tag;
}

std::string id_of(const Checkpoint& snapshot) {
  return snapshot.name.empty() ? full_name(snapshot.id.str()) : snapshot.name;
}

Json describe(const Checkpoint& snapshot) {
  const auto names = snapshot.name.empty() ? std::vector<std::string>() : std::vector{snapshot.name};
  return JsonObject{{"snapshotID", id_of(snapshot)}, {"names", to_json(names)}};
}

Task<std::vector<Checkpoint>> snapshots_of(const Control& call) {
  return call.sandboxes.machines().checkpoints().held_by(call.key.user, holder);
}

bool is_image(const Control& call, std::string_view name) {
  const auto image = image_of(name);
  return !image.empty() && call.images.find_image(image);
}

}  // namespace

/// Empty for what no image can be called.
std::string image_of(std::string_view template_name) {
  const auto [name, tag] = name_and_tag(template_name);
  try {
    image::check_name(name, "a template");
  } catch (const Error&) {
    return {};
  }
  if (tag != "default" && tag != "latest") return {};
  return name == "base" ? "default" : name;
}

Task<std::optional<Checkpoint>> find_snapshot(const Control& call, std::string name) {
  std::optional<Checkpoint> newest;
  for (const auto& one : co_await snapshots_of(call)) {
    if (id_of(one) == full_name(name) && (!newest || newest->created_at < one.created_at)) newest = one;
  }
  co_return newest;
}

Task<http::Response> make_snapshot(Control& call) {
  const auto sandbox = call.sandbox();
  auto name = call.field<std::string>("name").value_or("");
  if (!name.empty()) {
    image::check_name(name_and_tag(name).first, "a snapshot");
    image::check_name(to_lower(name_and_tag(name).second), "a tag");
    if (is_image(call, name)) fail(ErrorKind::conflict, "'{}' is the name of an image", name);
    name = full_name(name);
  }
  auto& checkpoints = call.sandboxes.machines().checkpoints();
  const auto made = co_await sandbox->machine->checkpoint(holder, name);
  if (call.field<bool>("memory") == false) co_await checkpoints.keep_disk_only(made);
  for (const auto& one : co_await snapshots_of(call)) {
    if (id_of(one) == name && one.created_at < made.created_at) co_await checkpoints.remove(one.id);
  }
  co_return http::json_response(describe(made), 201);
}

Task<http::Response> list_snapshots(Control& call) {
  const auto sandbox = call.query("sandboxID");
  const auto name = call.query("name");
  std::vector<Listed> found;
  for (const auto& one : co_await snapshots_of(call)) {
    if (sandbox && sandbox != sandbox_id(one.machine)) continue;
    const bool has_tag = name && name->find(':') != std::string::npos;
    if (name &&
        (has_tag ? id_of(one) != full_name(*name) : name_and_tag(id_of(one)).first != name_and_tag(*name).first))
      continue;
    found.push_back({one.created_at, one.id.str(), describe(one)});
  }
  co_return page_of(call, std::move(found));
}

Task<http::Response> remove_snapshot(Control& call) {
  const auto snapshot = co_await find_snapshot(call, call.id);
  if (!snapshot && is_image(call, call.id))
    throw unsupported("removing an image with a key", "`roost image rm` does it");
  if (!snapshot) fail(ErrorKind::not_found, "there is no snapshot '{}'", printable(call.id, 80));
  co_await call.sandboxes.machines().checkpoints().remove(snapshot->id);
  co_return http::Response{204};
}

Task<http::Response> find_template(Control& call) {
  if (!is_image(call, call.id) && !co_await find_snapshot(call, call.id))
    fail(ErrorKind::not_found, "there is no template '{}'", printable(call.id, 80));
  co_return http::json_response(JsonObject{{"templateID", name_and_tag(call.id).first}, {"public", false}});
}

}  // namespace roost::api::e2b
