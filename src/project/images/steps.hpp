#pragma once

#include "image/tree.hpp"
#include "machine/machine.hpp"
#include "project/images/dockerfile.hpp"
#include "project/scripts.hpp"

namespace roost::project {

/// Carries out a Dockerfile in a machine that was made from its base.
class Steps {
 public:
  struct Inputs {
    const Dockerfile& file;
    const Variables& arguments;
    const image::Tree& context;
    fs::path scratch;
  };

  Steps(std::shared_ptr<machine::Machine> machine, Inputs inputs, image::Config base, SetupLog& log)
      : machine_(std::move(machine)), inputs_(std::move(inputs)), config_(std::move(base)), log_(log) {}

  /// Gives the new image's settings. An error names the line.
  Task<image::Config> run();

  /// Writes the machine's root as a tar archive.
  Task<> export_root(fs::path file, Bytes limit);

 private:
  using Taker = std::function<Task<>(std::string_view)>;

  Task<> take(const Instruction& step);
  Task<> enter(std::string path);
  Task<> copy_in(const Instruction& step);
  Task<unsigned> find_id(std::string table, std::string name);

  /// With `take`, standard output goes there, and not to the log.
  Task<> execute(wire::CommandSpec spec, Taker take = {});
  Task<> execute_as_root(const char* script, std::vector<std::string> arguments, Taker take = {});

  /// ENV's, over ARG's.
  Variables variables() const;
  fs::path in_directory(const std::string& path) const;

  std::shared_ptr<machine::Machine> machine_;
  Inputs inputs_;
  image::Config config_;
  Variables declared_;
  SetupLog& log_;
};

}  // namespace roost::project
