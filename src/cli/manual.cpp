// The man page and the shells' completions, made from the commands themselves.

#include "api/routes.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace roost::cli {
namespace {

using Commands = std::vector<Command>;

constexpr const char* bash_script =
#include "completion.bash.inc"
    ;
constexpr const char* fish_script =
#include "completion.fish.inc"
    ;
constexpr const char* zsh_script =
#include "completion.zsh.inc"
    ;

constexpr const char* opening = R"(.SH NAME
roost \- a self-hosted home for AI agents
.SH SYNOPSIS
.B roost
.I command
.RB [ \-\-json ]
.RI [ arguments ]
.SH DESCRIPTION
Roost gives an agent a virtual machine that sleeps when it is idle, a gateway
that holds its secrets, and a memory in git.
One program is both the server and its client.
With
.BR \-\-json ,
a command prints one JSON value, or one a line for a stream.
.SH COMMANDS
)";

constexpr const char* closing = R"(.SH ENVIRONMENT
.TP
.B ROOST_HOME
All state.
By default ~/.local/share/roost, and /var/lib/roost for the service.
.TP
.B ROOST_IMAGES
The image store.
.TP
.BR ROOST_URL ", " ROOST_TOKEN
A remote server, instead of the one in the home.
.TP
.B ROOST_END_USER
With a service's token, the end user to act for.
.PP
Each option of
.B roost up
is also a variable, such as ROOST_IDLE_PAUSE, and a key of roost.toml in the
home, such as idle_pause.
.SH EXIT STATUS
2 for a wrong argument, and 1 for any other failure.
.B roost machine exec
exits as its command does, and with 125 if Roost itself fails.
.SH SEE ALSO
The manual, in /usr/share/doc/roost.)";

/// As a line of roff that is only text.
std::string as_text(const std::string& text) {
  return "\\&" + replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "`", "\\(ga");
}

std::string man_page(const Commands& commands) {
  auto page = fmt::format(".TH ROOST 1 \"\" \"Roost {}\"\n{}", api::version(), opening);
  for (const auto& command : commands) {
    if (command.help.empty() || !command.run) continue;
    page += fmt::format(".SS roost {}\n{}.\n", command.name, as_text(command.help));
    for (const auto& [form, help] : command.options) {
      if (!help.empty()) page += fmt::format(".TP\n.B {}\n{}\n", as_text(form), as_text(help));
    }
  }
  return page + closing;
}

/// What the last word may become, with its help: the subcommands of the words before it, or that command's options.
void print_offers(const Commands& commands, std::vector<std::string> words) {
  const auto typed = words.empty() ? "" : words.back();
  if (!words.empty()) words.pop_back();
  std::erase(words, "--json");
  if (std::ranges::count(words, "--") > 0) return;
  const auto offer = [&](const std::string& word, const std::string& help) {
    if (!help.empty() && word.starts_with(typed)) print(word + "\t" + help);
  };
  const Command* chosen = nullptr;
  for (const auto& command : commands) {
    const auto name = split(command.name, ' ');
    const auto shared = std::ranges::mismatch(name, words).in1 - name.begin();
    if (shared == std::ssize(name)) chosen = &command;
    if (shared == std::ssize(words) && name.size() == words.size() + 1) offer(name.back(), command.help);
  }
  if (!typed.starts_with('-')) return;
  for (const auto& [form, help] : chosen != nullptr ? chosen->options : std::vector<Option>()) {
    if (form.starts_with('-')) offer(form.substr(0, form.find(' ')), help);
  }
  offer("--json", "Print JSON");
  offer("--help", "Show the usage");
}

Task<int> print_script(const Invocation& invocation) {
  const auto& shell = invocation.get("SHELL");
  const char* script = shell == "bash"   ? bash_script
                       : shell == "zsh"  ? zsh_script
                       : shell == "fish" ? fish_script
                                         : nullptr;
  if (script == nullptr) fail(ErrorKind::invalid, "there are completions for bash, fish and zsh");
  print_result(invocation, JsonObject{{"script", script}}, trim(script));
  co_return 0;
}

}  // namespace

void add_manual_commands(std::vector<Command>& commands) {
  commands.push_back({"completion",
                      "Print the script that completes roost's commands",
                      {{"SHELL", "bash, fish or zsh"}},
                      print_script});
  commands.push_back({"complete", "", {{"[WORD...]", ""}}, [&commands](const Invocation& invocation) -> Task<int> {
                        print_offers(commands, invocation.all("WORD"));
                        co_return 0;
                      }});
  commands.push_back({"man-page", "", {}, [&commands](const Invocation& /*invocation*/) -> Task<int> {
                        print(man_page(commands));
                        co_return 0;
                      }});
}

}  // namespace roost::cli
