#pragma once

namespace roost::memory {

class Clones;
class Forgetter;
class Search;
class Timeline;
class Vaults;

/// The parts of memory that higher folders use.
struct Memory {
  Vaults& vaults;
  Clones& clones;
  Forgetter& forgetter;
  Search& search;
  Timeline& timeline;
};

}  // namespace roost::memory
