#pragma once

// One function, in one file, for each noun.

#include "cli/invocation.hpp"

namespace roost::cli {

void add_server_commands(std::vector<Command>& commands);
void add_doctor_command(std::vector<Command>& commands);
void add_message_commands(std::vector<Command>& commands);
void add_session_commands(std::vector<Command>& commands);
void add_file_commands(std::vector<Command>& commands);
void add_change_commands(std::vector<Command>& commands);
void add_model_commands(std::vector<Command>& commands);
void add_agent_commands(std::vector<Command>& commands);
void add_tool_commands(std::vector<Command>& commands);
void add_schedule_commands(std::vector<Command>& commands);
void add_webhook_commands(std::vector<Command>& commands);
void add_memory_commands(std::vector<Command>& commands);
void add_search_commands(std::vector<Command>& commands);
void add_transfer_commands(std::vector<Command>& commands);
void add_timeline_commands(std::vector<Command>& commands);
void add_forget_command(std::vector<Command>& commands);
void add_usage_command(std::vector<Command>& commands);
void add_price_commands(std::vector<Command>& commands);
void add_machine_commands(std::vector<Command>& commands);
void add_exec_commands(std::vector<Command>& commands);
void add_checkpoint_commands(std::vector<Command>& commands);
void add_desktop_commands(std::vector<Command>& commands);
void add_preview_commands(std::vector<Command>& commands);
void add_project_commands(std::vector<Command>& commands);
void add_github_commands(std::vector<Command>& commands);
void add_image_commands(std::vector<Command>& commands);
void add_token_commands(std::vector<Command>& commands);
void add_mcp_command(std::vector<Command>& commands);
void add_device_commands(std::vector<Command>& commands);
void add_notify_commands(std::vector<Command>& commands);
void add_approval_commands(std::vector<Command>& commands);
void add_egress_commands(std::vector<Command>& commands);
void add_secret_commands(std::vector<Command>& commands);
void add_audit_command(std::vector<Command>& commands);
void add_user_commands(std::vector<Command>& commands);
void add_budget_commands(std::vector<Command>& commands);
void add_callback_commands(std::vector<Command>& commands);
void add_backup_commands(std::vector<Command>& commands);
void add_fleet_commands(std::vector<Command>& commands);

/// These describe all of `commands`, which must outlive them.
void add_manual_commands(std::vector<Command>& commands);

/// The id of the user who is meant by a name, an id or `me`.
Task<std::string> find_user(std::string name);

/// `path`, with the query that names the user of the option --user, if that was given.
Task<std::string> for_user(const Invocation& invocation, std::string path);

/// Stores the reply to a POST in a file that only its owner can read, whole or not at all; `-` is standard output.
Task<int> save_parcel(const Invocation& invocation, std::string path, Json body);

/// Throws `invalid`, saying that `option` takes `what`.
double parse_dollars(const std::string& option, std::string_view text, std::string_view what);

Task<int> inspect_machine(const Invocation& invocation);

/// `egress log` is `audit` for one type of record.
std::vector<Option> audit_options();
Task<int> print_audit(const Invocation& invocation, std::optional<std::string> type);

/// `run` and `machine create` share the options that shape a machine.
std::vector<Option> with_machine_options(std::vector<Option> options);
JsonObject machine_spec(const Invocation& invocation);

/// The id of the machine that is meant by its own id, or by its session's.
Task<std::string> find_machine(std::string id);
Task<std::string> machine_path(const Invocation& invocation);

/// Shows a code on standard error, or says why there is none.
Task<> offer_pairing();

/// Installs the agent, with progress, if it is one that needs that.
Task<> ensure_installed(std::string agent);

}  // namespace roost::cli
