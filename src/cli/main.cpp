#include <fcntl.h>

#include <csignal>

#include "cli/commands.hpp"
#include "cli/parser.hpp"

int main(int argc, char** argv) {
  using namespace roost::cli;
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  // A standard stream that was closed must not become the next file that we open.
  for (const int number : {0, 1, 2}) {
    if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }

  std::vector<Command> commands;
  for (const auto add : {add_server_commands,   add_doctor_command,    add_device_commands,     add_message_commands,
                         add_session_commands,  add_approval_commands, add_file_commands,       add_change_commands,
                         add_model_commands,    add_agent_commands,    add_tool_commands,       add_schedule_commands,
                         add_webhook_commands,  add_memory_commands,   add_search_commands,     add_transfer_commands,
                         add_timeline_commands, add_forget_command,    add_usage_command,       add_price_commands,
                         add_machine_commands,  add_exec_commands,     add_checkpoint_commands, add_project_commands,
                         add_desktop_commands,  add_preview_commands,  add_github_commands,     add_egress_commands,
                         add_secret_commands,   add_image_commands,    add_token_commands,      add_notify_commands,
                         add_mcp_command,       add_audit_command,     add_user_commands,       add_budget_commands,
                         add_callback_commands, add_backup_commands,   add_fleet_commands,      add_manual_commands}) {
    add(commands);
  }
  return run(commands, {argv + 1, argv + argc});
}
