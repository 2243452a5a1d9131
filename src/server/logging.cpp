#include "server/logging.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/log.hpp"

namespace roost::server {

void start_logging() {
  log::set_sink([](log::Level level, std::string_view line) {
    static spdlog::logger logger = [] {
      spdlog::logger made("roost", std::make_shared<spdlog::sinks::stderr_sink_mt>());
      made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
      return made;
    }();
    logger.log(level == log::Level::info ? spdlog::level::info : spdlog::level::warn,
               spdlog::string_view_t(line.data(), line.size()));
  });
}

}  // namespace roost::server
