#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace roost::project {

using Variables = std::map<std::string, std::string>;

enum class Verb { from, run, copy, env, user, workdir, arg };

/// Its words are as they were written: only a build knows the variables' values.
struct Instruction {
  int line = 0;
  std::string text;
  Verb verb = Verb::run;
  std::vector<std::string> words;  ///< For RUN, the program and its arguments. For ENV, each is NAME=VALUE.
  Variables flags;

  /// Throws `invalid`, naming the line.
  [[noreturn]] void refuse(std::string_view why) const;

  /// Puts in the variables, and takes out quotes and backslashes.
  std::string expand(std::string_view word, const Variables& variables) const;
};

struct Dockerfile {
  std::vector<Instruction> preamble;  ///< The ARGs before FROM.
  Instruction from;
  std::vector<Instruction> steps;

  /// Throws `invalid` for all that Roost cannot build.
  static Dockerfile parse(std::string_view text);

  /// The values of the preamble's ARGs, and of those that name the platform.
  Variables globals(const Variables& arguments) const;
  std::string base(const Variables& arguments) const;
  bool copies() const;
};

/// Gives an ARG's names their values in `scope`: from `given`, or else its defaults, or else from `inherited`.
void declare(const Instruction& arg, const Variables& given, const Variables& inherited, const Variables& visible,
             Variables& scope);

/// As an editor on Windows may have saved it.
std::string as_plain_lines(std::string_view text);

}  // namespace roost::project
