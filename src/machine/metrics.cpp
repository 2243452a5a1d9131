#include "machine/metrics.hpp"

#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace roost::machine {

struct WakeMetrics::State {
  prometheus::Registry registry;
  prometheus::Family<prometheus::Histogram>& phases = prometheus::BuildHistogram()
                                                          .Name("roost_wake_phase_seconds")
                                                          .Help("How long each phase of a machine's wake took.")
                                                          .Register(registry);

  void observe(WakeSource from, std::string_view phase, double milliseconds) const {
    const std::vector bounds{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0};
    phases.Add({{"from", to_string(from)}, {"phase", std::string(phase)}}, bounds).Observe(milliseconds / 1000);
  }
};

WakeMetrics::WakeMetrics() : state_(std::make_unique<State>()) {}

WakeMetrics::~WakeMetrics() = default;

void WakeMetrics::add(const Wake& wake) {
  for_each_field<Wake>([&](std::string_view phase, auto field) {
    if constexpr (std::same_as<decltype(field), double Wake::*>) state_->observe(wake.from, phase, wake.*field);
  });
}

void WakeMetrics::add_first_byte(const Wake& wake) {
  state_->observe(wake.from, "first_byte", wake.first_byte.value_or(0));
}

std::string WakeMetrics::expose() const {
  return prometheus::TextSerializer().Serialize(state_->registry.Collect());
}

}  // namespace roost::machine
