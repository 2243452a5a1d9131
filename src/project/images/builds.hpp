#pragma once

#include "image/collection.hpp"
#include "project/images/order.hpp"
#include "project/scripts.hpp"
#include "project/services.hpp"

namespace roost::project {

/// `waiting` is for its archive.
BOOST_DEFINE_ENUM_CLASS(BuildState, waiting, running, done, failed)

struct BuildInfo {
  BuildId id;
  std::string name;
  BuildState state = BuildState::running;
  std::optional<std::string> error;
  std::optional<image::Image> image;
  std::string log;
  std::int64_t offset = 0;  ///< Where the next piece of the log begins.
};
BOOST_DESCRIBE_STRUCT(BuildInfo, (), (id, name, state, error, image, log, offset))

/// The builds and imports of this run of the server, and the removal of what nothing needs. Images belong to the whole
/// store, so all of it is for administrators.
class ImageBuilds {
 public:
  static store::Schema schema();
  explicit ImageBuilds(const Services& services) : services_(services) {}

  /// Clears away the builds of an earlier server, and then collects now and then, until it is cancelled.
  Task<> run();

  /// It cancels an earlier one for the same name.
  BuildInfo begin(const identity::Caller& caller, Order order);
  Task<BuildInfo> take_archive(UserId owner, BuildId id, ByteSource& archive);

  /// With an offset, it waits a while for there to be something past that.
  Task<BuildInfo> follow(UserId owner, BuildId id, std::optional<std::int64_t> offset);
  Task<BuildInfo> cancel(UserId owner, BuildId id);

  /// Machines that were made from it go on.
  Task<image::Collected> remove_image(std::string name);
  Task<image::Collected> collect();

 private:
  struct Build;
  using Held = std::shared_ptr<Build>;

  Held find(const UserId& owner, const BuildId& id) const;
  static BuildInfo describe(const Build& build, std::int64_t offset);
  Task<> see_through(Held build);
  Task<> carry_out(Build& build);
  Task<> remove_machines(std::optional<BuildId> build);

  const Services& services_;
  std::map<BuildId, Held> builds_;
  Mutex naming_;
  Scope background_;
};

}  // namespace roost::project
