#include "api/e2b/sandbox.hpp"

namespace roost::api::e2b {
namespace {

constexpr Duration sample_interval = 5s;
constexpr std::size_t most_samples = 1h / sample_interval;

}  // namespace

gateway::Fence Terms::fence() const {
  gateway::Fence fence{level, deny_out, allow_out};
  if (allows_internet == false) fence.closed.emplace_back("0.0.0.0/0");
  return fence.normalized();
}

std::optional<Time> Terms::deadline() const {
  if (!paused_at) return ends_at;
  return retention ? std::optional(*paused_at + *retention) : std::nullopt;
}

bool Sandbox::is_sample_due() const {
  if (is_paused() || !machine->link()) return false;
  return !last_sample || now() - last_sample->time >= (samples.empty() ? 1s : sample_interval);
}

Task<> Sandbox::take_sample() {
  const auto link = machine->link();
  if (!link) co_return;
  const auto earlier = std::exchange(last_sample, std::nullopt);
  Sample sample{.time = now()};
  try {
    static_cast<wire::Metrics&>(sample) =
        co_await within(sample_interval, "sampling", link->guest->call(wire::GetMetrics{}));
  } catch (const Error&) {
    last_sample = earlier.value_or(sample);
    last_sample->time = now();
    co_return;
  }
  last_sample = sample;
  if (!earlier) co_return;
  const auto used = static_cast<double>(sample.cpu_microseconds) - static_cast<double>(earlier->cpu_microseconds);
  const auto available = static_cast<double>((sample.time - earlier->time) / 1us * machine->record().spec.cpus);
  sample.cpu_percent = std::clamp(100 * used / std::max(available, 1.0), 0.0, 100.0);
  samples.push_back(sample);
  if (samples.size() > most_samples) samples.pop_front();
}

std::string sandbox_id(const MachineId& machine) {
  return replace_all(machine.str(), "_", "");
}

Error not_running(std::string_view why) {
  return {ErrorKind::gone, fmt::format("The sandbox was not found: {}", why)};
}

Task<> Visit::until_cut() const {
  while (!is_cut()) co_await sandbox->changed.wait();
  throw not_running(sandbox->exists() ? "it was paused" : "it was killed");
}

wire::FilePath Visit::file(std::string path) const {
  if (path.empty()) path = sandbox->machine->record().outfit.directory.value_or("~");
  return {std::move(path), user, "~", true};
}

}  // namespace roost::api::e2b
