#pragma once

#include <map>

#include "base/async.hpp"

namespace roost {

/// A mutex for each name that is in use.
class Turns {
 public:
  Task<std::shared_ptr<void>> lock(std::string name) {
    std::erase_if(mutexes_, [](const auto& entry) { return entry.second.expired(); });
    auto mutex = mutexes_[name].lock();
    if (!mutex) mutexes_[name] = mutex = std::make_shared<Mutex>();
    co_return std::make_shared<std::pair<std::shared_ptr<Mutex>, Mutex::Guard>>(mutex, co_await mutex->lock());
  }

 private:
  std::map<std::string, std::weak_ptr<Mutex>> mutexes_;
};

}  // namespace roost
