#include "machine/wake.hpp"

#include <cmath>

namespace roost::machine {

double in_milliseconds(Clock::duration time) {
  return std::round(std::chrono::duration<double, std::milli>(time).count() * 4) / 4;
}

void WakeMetrics::add(const Wake& wake) {
  for_each_field<Wake>([&](std::string_view phase, auto field) {
    if constexpr (std::same_as<decltype(field), double Wake::*>) observe(wake.from, phase, wake.*field);
  });
}

void WakeMetrics::add_first_byte(const Wake& wake) {
  observe(wake.from, "first_byte", wake.first_byte.value_or(0));
}

void WakeMetrics::observe(WakeSource from, std::string_view phase, double milliseconds) {
  auto& histogram = by_labels_[fmt::format(R"(from="{}",phase="{}")", to_string(from), phase)];
  const double seconds = milliseconds / 1000;
  for (std::size_t at = 0; at < bounds.size(); ++at) histogram.at_most.at(at) += seconds <= bounds.at(at) ? 1 : 0;
  ++histogram.count;
  histogram.sum += seconds;
}

std::string WakeMetrics::expose() const {
  constexpr std::string_view name = "roost_wake_phase_seconds";
  auto text = fmt::format("# HELP {0} How long each phase of a machine's wake took.\n# TYPE {0} histogram\n", name);
  for (const auto& [labels, histogram] : by_labels_) {
    for (std::size_t at = 0; at < bounds.size(); ++at) {
      text += fmt::format("{}_bucket{{{},le=\"{}\"}} {}\n", name, labels, bounds.at(at), histogram.at_most.at(at));
    }
    text += fmt::format("{0}_bucket{{{1},le=\"+Inf\"}} {2}\n{0}_sum{{{1}}} {3}\n{0}_count{{{1}}} {2}\n", name, labels,
                        histogram.count, histogram.sum);
  }
  return text;
}

}  // namespace roost::machine
