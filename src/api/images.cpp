#include "api/routes.hpp"

namespace roost::api {

void add_image_routes(Router& router, const image::ImageStore& images, image::Volumes& volumes,
                      const machine::Machines& machines) {
  router.add("GET", "/images", "List base images").reply([&](Call& /*call*/) -> Task<store::Page<image::Image>> {
    co_return store::Page<image::Image>{co_await offload([&] { return images.images(); })};
  });

  router.add("GET", "/volumes", "List volumes").reply([&](Call& call) -> Task<store::Page<image::Volume>> {
    co_return store::Page<image::Volume>{co_await volumes.list(call.caller.user)};
  });

  router.add("PUT", "/volumes/{name}", "Make or replace a read-only volume, from a tar archive")
      .takes_disk()
      .takes("application/x-tar")
      .reply([&](Call& call) {
        // While it is built, its contents are on the disk twice.
        const Bytes limit{std::max<std::int64_t>(0, machines.capacity().spare_disk().count / 2)};
        return volumes.put(call.caller.user, call.path.at("name"), call.request, limit);
      });
}

}  // namespace roost::api
