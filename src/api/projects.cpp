#include "project/projects.hpp"
#include "api/paging.hpp"
#include "api/project_routes.hpp"

namespace roost::api {
namespace {

using project::Definition;
using project::ProjectInfo;

/// Each field that is given replaces the project's, and null gives it its default again.
Task<ProjectInfo> change(Call& call, project::Projects& projects) {
  const auto& name = call.path.at("name");
  const auto changes = co_await call.body<Json>();
  if (!changes.is_object()) fail(ErrorKind::invalid, "the body must be an object");
  auto fields = to_json(static_cast<const Definition&>(projects.get(call.caller.user, name))).as_object();
  for (const auto& field : changes.get_object()) {
    if (!field.value().is_null() || fields.erase(field.key()) == 0) fields[field.key()] = field.value();
  }
  const auto definition = from_json<Definition>(fields, UnknownFields::refuse);
  if (definition.name != name) fail(ErrorKind::invalid, "a project keeps its name");
  co_return co_await projects.replace(call.caller, definition);
}

}  // namespace

void add_project_routes(Router& router, project::Projects& projects) {
  router.add("POST", "/projects", "Add a project, and begin its setup")
      .takes<Definition>()
      .reply(
          [&](Call& call) -> Task<ProjectInfo> {
            co_return co_await projects.add(call.caller, co_await call.body<Definition>());
          },
          201);

  paged(router.add("GET", "/projects", "List projects, newest first"))
      .reply([&](Call& call) -> Task<store::Page<ProjectInfo>> {
        co_return make_page(call, projects.list(call.caller.user));
      });

  router.add("GET", "/projects/{name}", "Describe a project").reply([&](Call& call) -> Task<ProjectInfo> {
    co_return projects.get(call.caller.user, call.path.at("name"));
  });

  router.add("PATCH", "/projects/{name}", "Change the fields that are given, and run the setup again if it needs that")
      .takes<Definition>()
      .reply([&](Call& call) { return change(call, projects); });

  router.add("DELETE", "/projects/{name}", "Remove a project and its checkpoint; its tasks go on")
      .reply([&](Call& call) -> Task<Nothing> {
        co_await projects.remove(call.caller.user, call.path.at("name"));
        co_return Nothing{};
      });

  router.add("POST", "/projects/{name}/setup", "Run a project's setup again")
      .reply([&](Call& call) -> Task<ProjectInfo> {
        co_return projects.set_up_again(call.caller.user, call.path.at("name"));
      });

  router.add("GET", "/projects/{name}/log", "Give what the latest setup printed; while it runs, wait for more")
      .query("offset", "The `offset` of the piece before.")
      .reply([&](Call& call) {
        return projects.read_log(call.caller.user, call.path.at("name"), call.count("offset").value_or(-1));
      });
}

}  // namespace roost::api
