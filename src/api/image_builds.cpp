#include "api/project_routes.hpp"
#include "project/images/builds.hpp"

namespace roost::api {

using project::BuildInfo;

void add_build_routes(Router& router, project::ImageBuilds& builds) {
  router.add("POST", "/builds", "Begin to build or import an image")
      .for_administrators()
      .takes<project::Order>()
      .reply(
          [&](Call& call) -> Task<BuildInfo> {
            co_return builds.begin(call.caller, co_await call.body<project::Order>());
          },
          201);

  router.add("PUT", "/builds/{id}/archive", "Give a waiting build its Dockerfile's folder, or its OCI archive")
      .takes("application/x-tar")
      .reply([&](Call& call) { return builds.take_archive(call.caller.user, call.id<BuildId>(), call.request); });

  router.add("GET", "/builds/{id}", "Describe a build, with its log")
      .query("offset", "That of the reply before. While the build runs, it waits for more of the log.")
      .reply([&](Call& call) { return builds.follow(call.caller.user, call.id<BuildId>(), call.count("offset")); });

  router.add("DELETE", "/builds/{id}", "Cancel a build").reply([&](Call& call) {
    return builds.cancel(call.caller.user, call.id<BuildId>());
  });

  router.add("DELETE", "/images/{name}", "Remove an image's name; the image goes once no machine needs it")
      .for_administrators()
      .reply([&](Call& call) { return builds.remove_image(call.path.at("name")); });

  router.add("POST", "/images/prune", "Remove the images and templates that nothing needs")
      .for_administrators()
      .reply([&](Call& /*call*/) { return builds.collect(); });
}

}  // namespace roost::api
