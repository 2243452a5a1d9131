#include "base/log.hpp"

#include <atomic>
#include <cstdio>

#include "base/text.hpp"

namespace roost::log {
namespace {

void to_standard_error(Level /*level*/, std::string_view line) {
  std::fprintf(stderr, "roost: %.*s\n", static_cast<int>(line.size()), line.data());
}

std::atomic<Sink> current_sink = to_standard_error;

}  // namespace

void set_sink(Sink sink) {
  current_sink = sink;
}

void write(Level level, std::string_view line) {
  // Messages quote guests, which must not be able to forge a line or drive the reader's terminal.
  current_sink.load()(level, printable(line));
}

}  // namespace roost::log
