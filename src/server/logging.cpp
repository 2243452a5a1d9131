#include "server/logging.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/log.hpp"

namespace roost::server {
namespace {

template <LogFormat Format>
void write_line(log::Level level, std::string_view line) {
  static spdlog::logger logger = [] {
    spdlog::logger made("roost", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern(Format == LogFormat::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"
                                               : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                     spdlog::pattern_time_type::utc);
    return made;
  }();
  const auto text = Format == LogFormat::json ? encode(std::string(line)) : std::string(line);
  logger.log(level == log::Level::info ? spdlog::level::info : spdlog::level::warn,
             spdlog::string_view_t(text.data(), text.size()));
}

}  // namespace

void start_logging(LogFormat format) {
  log::set_sink(format == LogFormat::json ? write_line<LogFormat::json> : write_line<LogFormat::text>);
}

}  // namespace roost::server
