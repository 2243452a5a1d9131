#pragma once

#include <utility>

#include "base/text.hpp"

namespace roost::cli {

/// Shows a machine's output, which comes in any pieces, as whole lines that cannot steer the terminal.
class LinePrinter {
 public:
  explicit LinePrinter(void (*show)(std::string_view)) : show_(show) {}

  void add(std::string_view bytes) {
    for (const char byte : bytes) {
      if (byte == '\n') show_(printable(std::exchange(line_, {}), 10'000));
      if (byte != '\n') line_ += byte;
    }
  }

  void finish() {
    if (!line_.empty()) add("\n");
  }

 private:
  void (*show_)(std::string_view);
  std::string line_;
};

}  // namespace roost::cli
