#pragma once

#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace roost::log {

enum class Level { info, warning };
using Sink = void (*)(Level, std::string_view);

/// Until this is called, lines go to standard error as they are.
void set_sink(Sink sink);
void write(Level level, std::string_view line);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace roost::log
