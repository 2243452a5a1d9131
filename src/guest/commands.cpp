#include "commands.hpp"

#include <csignal>

namespace roost::guest {
namespace {

constexpr std::size_t most_running = 128;
constexpr std::size_t most_finished = 256;
constexpr std::size_t most_finished_output = 16 << 20;
constexpr std::size_t most_forgotten = 50'000;

}  // namespace

wire::Started Commands::start(const wire::Start& request) {
  if (forgotten_.contains(request.command)) return {};
  if (const auto found = known_.find(request.command); found != known_.end()) return {found->second->info().pid};
  if (running_ >= most_running) fail(ErrorKind::busy, "the machine already runs {} commands", most_running);

  auto command = std::make_shared<Command>(tenant_, reaper_, request);
  ++running_;
  if (request.spec.ends_in_copies) ending_in_copies_.insert(request.command);
  known_.emplace(request.command, command);
  groups_.emplace_back(command, command->group());
  started_.notify();
  tasks_.spawn(run(request.command, command));
  return {command->info().pid};
}

std::vector<wire::CommandInfo> Commands::list(const wire::ListCommands& request) const {
  std::vector<wire::CommandInfo> found;
  for (const auto& [id, command] : known_) {
    if (command->is_finished()) continue;
    auto info = command->info();
    if (!info.label.empty() && (request.pid ? info.pid == *request.pid : !info.is_finished))
      found.push_back(std::move(info));
  }
  for (auto id = finished_.rbegin(); request.pid && found.empty() && id != finished_.rend(); ++id) {
    auto info = known_.at(*id)->info();
    if (!info.label.empty() && info.pid == *request.pid) found.push_back(std::move(info));
  }
  std::ranges::sort(found, {}, &wire::CommandInfo::pid);
  return found;
}

std::shared_ptr<Command> Commands::find(const CommandId& id) const {
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  if (forgotten_.contains(id)) fail(ErrorKind::gone, "command {} ended, and its output is no longer kept", id.str());
  fail(ErrorKind::not_found, "command {} has not run since the machine last started", id.str());
}

Task<> Commands::run(CommandId id, std::shared_ptr<Command> command) {
  auto exit = co_await command->until_exit();
  exit.limit = limit_met(*command, exit);
  command->finish(exit);
  --running_;
  ending_in_copies_.erase(id);
  remember_finished(id);
  co_await command->discard_late_output();
}

std::optional<wire::Limit> Commands::limit_met(const Command& command, const wire::Exit& exit) {
  const bool out_of_memory = take_memory_kills();
  if (command.group().hit_process_limit()) {
    command.group().kill();
    return wire::Limit::processes;
  }
  if (out_of_memory && exit.code != 0) return wire::Limit::memory;
  // The kernel's victim was some other process, since this command did its job.
  if (out_of_memory) {
    background_limit_ = wire::Limit::memory;
    limit_hit_.notify();
  }
  if (exit.code != 0 && tenant_.is_disk_nearly_full()) return wire::Limit::disk;
  return std::nullopt;
}

bool Commands::take_memory_kills() {
  const auto kills = tenant_.cgroup().memory_kills();
  return std::exchange(memory_kills_, kills) < kills;
}

void Commands::remember_finished(const CommandId& id) {
  finished_.push_back(id);
  std::size_t output = 0;
  for (const auto& one : finished_) output += known_.at(one)->memory();
  while (finished_.size() > most_finished || output > most_finished_output) {
    output -= known_.extract(finished_.front()).mapped()->memory();
    forgotten_.insert(finished_.front());
    forgotten_order_.push_back(finished_.front());
    finished_.pop_front();
  }
  for (; forgotten_order_.size() > most_forgotten; forgotten_order_.pop_front()) {
    forgotten_.erase(forgotten_order_.front());
  }
}

Task<> Commands::watch_limits() {
  while (true) {
    while (groups_.empty()) co_await started_.wait();
    co_await sleep_for(250ms);
    check_limits();
  }
}

void Commands::check_limits() {
  std::erase_if(groups_, [&](const auto& entry) {
    const auto& [owner, group] = entry;
    const auto command = owner.lock();
    const bool in_background = !command || command->is_finished();
    if (group.hit_process_limit() && group.is_populated()) {
      group.kill();
      if (in_background) background_limit_ = wire::Limit::processes;
    }
    return in_background && group.remove();
  });
  if (running_ == 0 && take_memory_kills()) background_limit_ = wire::Limit::memory;
  if (background_limit_) limit_hit_.notify();
}

Task<wire::Limit> Commands::next_background_limit() {
  while (!background_limit_) co_await limit_hit_.wait();
  co_return std::exchange(background_limit_, std::nullopt).value();
}

void Commands::end_in_copy() {
  for (const auto& id : ending_in_copies_) known_.at(id)->group().kill();
}

Task<> Commands::terminate_all() {
  for (const auto& [owner, group] : groups_) {
    for (const pid_t member : group.members()) ::kill(member, SIGTERM);
  }
  const auto any_alive = [&] {
    return std::ranges::any_of(groups_, [](const auto& entry) { return entry.second.is_populated(); });
  };
  for (const auto deadline = Clock::now() + 2s; any_alive() && Clock::now() < deadline;) co_await sleep_for(10ms);
}

}  // namespace roost::guest
