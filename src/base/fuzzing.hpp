#pragma once

// For libFuzzer's targets. An input's first byte picks a parser, which gets the rest. A parser may refuse it with an
// Error that blames the input. Any other exception, a crash or a hang is a finding.

#include <cstdlib>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/stream.hpp"

namespace roost::fuzzing {

struct Parser {
  std::vector<std::string> seeds;  ///< Inputs that it takes, for the fuzzer to start from.
  std::function<Task<>(std::string input)> run;
};

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// Gives its bytes a few at a time, and keeps what is written.
struct Trickle final : ByteStream {
  explicit Trickle(std::string_view bytes) : rest(bytes), step(1 + bytes.size() % 97) {}

  Task<std::size_t> read(std::span<char> into) override {
    const auto size = rest.copy(into.data(), std::min(step, into.size()));
    rest.remove_prefix(size);
    co_return size;
  }

  Task<> write(std::string_view bytes) override {
    written.append(bytes);
    co_return;
  }

  void close_write() override {}

  std::string_view rest;
  std::size_t step;
  std::string written;
};

/// For parsers that read files. It is emptied for each use.
inline fs::path empty_folder() {
  static const ScratchFolder scratch(fs::temp_directory_path() / "roost-fuzzers");
  auto folder = scratch.path() / "files";
  remove_tree(folder);
  fs::create_directory(folder);
  return folder;
}

inline void write_seeds(const std::vector<Parser>& parsers) {
  const char* folder = std::getenv("ROOST_FUZZ_SEEDS");
  for (std::size_t at = 0, count = 0; folder != nullptr && at < parsers.size(); ++at) {
    for (const auto& seed : parsers[at].seeds)
      write_file(fs::path(folder) / fmt::format("seed-{}", count++), static_cast<char>(at) + seed);
  }
}

inline void feed(const std::vector<Parser>& parsers, std::span<const std::uint8_t> input) {
  if (input.empty()) return;
  try {
    run_event_loop(parsers[input[0] % parsers.size()].run({input.begin() + 1, input.end()}));
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::internal) throw;
  }
}

/// Each target defines it.
std::vector<Parser> parsers();

inline const std::vector<Parser>& all_parsers() {
  static const auto all = parsers();
  return all;
}

}  // namespace roost::fuzzing

// NOLINTBEGIN(misc-definitions-in-headers): each program includes this once
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  roost::fuzzing::write_seeds(roost::fuzzing::all_parsers());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  roost::fuzzing::feed(roost::fuzzing::all_parsers(), {data, size});
  return 0;
}
// NOLINTEND(misc-definitions-in-headers)
