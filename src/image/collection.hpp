#pragma once

// What may leave an image store, and what keeps it there. All of it blocks, briefly.
//
//   collectable/SHA256  marks a blob as an image that was built or imported, or a volume that was uploaded. No
//                       other blob is ever removed.
//   pins/HOME/SHA256*   that home needs the image, whether or not its server runs
//   inputs/KIND-KEY     what an entry of made/ was made from

#include <set>

#include "image/image_store.hpp"

namespace roost::image {

/// One home's claims on the images in a store.
class Pins {
 public:
  /// `home` is a folder that is that home's alone.
  Pins(const ImageStore& store, const fs::path& home);

  /// Comes before anything else records a use of the image. Throws if it has just been collected.
  void claim(const Digest& image, const std::string& holder) const;

  /// Moves in a file from scratch(), as an image that is claimed and can later be collected.
  Digest add_image(const fs::path& file, const std::string& holder) const;

  /// From now on the home's own records say whether the image is needed.
  void settle(const Digest& image, const std::string& holder) const;

  /// The pins that the records speak for. Take them before reading the records, and give both to replace().
  std::vector<fs::path> settled() const;
  void replace(const std::vector<fs::path>& settled, const std::set<std::string>& needed) const;

 private:
  fs::path folder() const;
  void write(const std::string& name) const;

  const ImageStore& store_;
  fs::path home_;
};

struct Collected {
  int images = 0;
  int templates = 0;  ///< With all else from made/.
  Bytes size;
};
BOOST_DESCRIBE_STRUCT(Collected, (), (images, templates, size))

/// Removes the images that have neither a name nor a pin, with what `cache` made from them, and what it made and
/// nobody has used for `unused_for`.
Collected collect(const ImageStore& store, const ImageStore& cache, Duration unused_for = 14 * 24h);

/// Names an image that is claimed.
void name_image(const ImageStore& store, const Image& image);

/// False if there is no such name.
bool remove_name(const ImageStore& store, const std::string& name);

}  // namespace roost::image
