// The one file that includes CLI11, which is slow to compile.

#include "cli/parser.hpp"

#include <csignal>
#include <list>

#include <CLI/CLI.hpp>

#include "api/routes.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

struct Form {
  std::string name;
  std::string value_name;
  bool is_optional = false;
  bool repeats = false;

  explicit Form(std::string text) : is_optional(text.starts_with('[')) {
    if (is_optional) text = text.substr(1, text.size() - 2);
    repeats = text.ends_with("...");
    const auto words = split(text.substr(0, text.size() - (repeats ? 3 : 0)), ' ');
    name = words.at(0);
    if (words.size() > 1) value_name = words[1];
  }

  bool is_argument() const { return !name.starts_with('-'); }
};

struct Registered {
  const Command& command;
  CLI::App* app;
  Invocation::Values values;
};

void add_option(CLI::App& app, const Option& option, Invocation::Values& values) {
  const Form form(option.form);
  auto& given = values[form.name];
  CLI::Option* added = nullptr;
  if (!form.is_argument() && form.value_name.empty()) {
    added = app.add_flag_callback(form.name, [&given] { given.emplace_back(); }, option.help);
  } else if (form.repeats) {
    added = app.add_option(form.name, given, option.help)->allow_extra_args(form.is_argument());
  } else {
    added =
        app.add_option_function<std::string>(form.name, [&given](const auto& text) { given = {text}; }, option.help);
  }
  added->type_name(form.value_name);
  if (option.help.empty()) added->group("");
}

/// What follows `--` never meets the parser, so it stays exactly as it was typed.
void place_verbatim(Registered& chosen, std::span<const std::string> rest) {
  for (const auto& option : chosen.command.options) {
    const Form form(option.form);
    if (!form.is_argument()) continue;
    auto& given = chosen.values[form.name];
    for (; !rest.empty() && (given.empty() || form.repeats); rest = rest.subspan(1)) given.push_back(rest.front());
    if (given.empty() && !form.is_optional) throw CLI::RequiredError(form.name);
  }
  if (!rest.empty()) throw CLI::ExtrasError({rest.begin(), rest.end()});
}

class Parser {
 public:
  explicit Parser(const std::vector<Command>& commands) {
    root_.set_version_flag("--version", "roost " + api::version());
    prepare(root_);
    for (const auto& command : commands) {
      const auto words = split(command.name, ' ');
      auto* parent = words.size() > 1 ? root_.get_subcommand(words[0]) : &root_;
      auto& one = registered_.emplace_back(command, parent->add_subcommand(words.back(), command.help));
      prepare(*one.app);
      if (command.help.empty()) one.app->group("");
      for (const auto& option : command.options) add_option(*one.app, option, one.values);
    }
  }

  /// Nothing if help was asked for, and given.
  std::optional<Invocation> parse(std::vector<std::string> arguments) {
    const auto separator = std::ranges::find(arguments, "--");
    const std::vector<std::string> verbatim(separator + (separator == arguments.end() ? 0 : 1), arguments.end());
    arguments.erase(separator, arguments.end());
    std::ranges::reverse(arguments);
    try {
      root_.parse(arguments);
      auto* found = chosen();
      if (found == nullptr || !found->command.run) fail(ErrorKind::invalid, "name a command\n\n{}", trim(root_.help()));
      place_verbatim(*found, verbatim);
      found->values["--json"].resize(json_ ? 1 : 0);
      return Invocation(found->values);
    } catch (const CLI::Success& request) {
      root_.exit(request);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      fail(ErrorKind::invalid, "{}; `roost {}--help` shows the usage", printable(error.what()),
           chosen() != nullptr ? chosen()->command.name + " " : "");
    }
  }

  /// The last that matched, since a group comes before its commands.
  Registered* chosen() {
    Registered* found = nullptr;
    for (auto& one : registered_) {
      if (one.app->parsed()) found = &one;
    }
    return found;
  }

 private:
  void prepare(CLI::App& app) {
    app.require_subcommand(0, 1);
    app.add_flag_callback("--json", [this] { json_ = true; }, "Print JSON: one value, or one a line for a stream");
  }

  CLI::App root_{"Roost: a self-hosted home for AI agents", "roost"};
  std::list<Registered> registered_;
  bool json_ = false;
};

Task<> run_command(const Command& command, const Invocation& invocation, int& code) {
  code = co_await command.run(invocation);
}

}  // namespace

int run(const std::vector<Command>& commands, std::vector<std::string> arguments) {
  Parser parser(commands);
  int code = 0;
  try {
    if (const auto invocation = parser.parse(std::move(arguments))) {
      run_event_loop(run_command(parser.chosen()->command, *invocation, code));
    }
    return code;
  } catch (const OutputClosed&) {
    return 128 + SIGPIPE;
  } catch (const Error& error) {
    say(fmt::format("roost: {}", error.what()));
    code = error.exit_code();
  } catch (const std::exception& error) {
    say(fmt::format("roost: {}", error.what()));
    code = 1;
  }
  return parser.chosen() != nullptr ? parser.chosen()->command.failure_code.value_or(code) : code;
}

}  // namespace roost::cli
