#pragma once

#include "image/collection.hpp"
#include "image/tree.hpp"
#include "project/images/dockerfile.hpp"
#include "project/images/order.hpp"
#include "project/scripts.hpp"
#include "project/services.hpp"

namespace roost::project {

/// Makes the image of one order, and the bases that it needs. What it adds to the store is claimed while it lives.
class Maker {
 public:
  /// `note_machine` records each machine that it makes. Whoever gave it removes those that are left after a failure.
  Maker(const Services& services, UserId owner, const Order& order, SetupLog& log,
        machine::Machines::Preparation note_machine);
  Maker(const Maker&) = delete;
  Maker& operator=(const Maker&) = delete;
  ~Maker();

  /// `archive` is the file that came with the order, if it needs one. The image has no name in the store yet.
  Task<image::Image> make(std::optional<fs::path> archive);

  /// Tries its start and ready commands, and keeps the state that they leave.
  Task<> try_out(image::Image image);

  /// For one of the three copies of an image that are on the disk at once.
  static Bytes room(const Services& services);

 private:
  Task<image::Image> find_base(std::string name);
  Task<image::Image> follow_recipe(std::string name, std::optional<std::string> base);
  Task<image::Image> build(Dockerfile file, image::Image base, const image::Tree& context);
  Task<image::Image> pull(std::string reference);
  Task<image::Image> adopt(image::Tree& root, image::Config config);
  Task<image::Image> keep(const image::Tree& root, image::Config config);
  image::Tree new_tree() const;
  machine::Machines::Preparation preparation() const;

  const Services& services_;
  UserId owner_;
  const Order& order_;
  SetupLog& log_;
  machine::Machines::Preparation note_machine_;
  image::Pins pins_;
  std::string holder_ = random_name(12);
  std::vector<image::Digest> claimed_;
  ScratchFolder scratch_;
};

}  // namespace roost::project
