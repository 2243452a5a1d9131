#include "agent/mcp/tool_servers.hpp"

#include "base/digest.hpp"
#include "machine/command.hpp"

namespace roost::agent {

using store::Transaction;

struct StoredTool {
  std::string name;
  std::string description;
  std::string input_schema;
};
BOOST_DESCRIBE_STRUCT(StoredTool, (), (name, description, input_schema))

struct ToolServers::Record {
  std::string name;
  ToolServerRequest request;
  bool reaches_private = false;
  std::optional<MachineId> machine;  ///< Once it is set up.
  std::vector<StoredTool> tools;
  std::map<std::string, ToolRule> rules;

  BOOST_DESCRIBE_CLASS(Record, (), (name, request, reaches_private, machine, tools, rules), (), ())
};

struct ToolServers::Live {
  UserId owner;
  Record record;
  bool is_stored = false;
  bool is_retired = false;  ///< Calls that were waiting for it may still hold it.
  std::optional<McpClient> client;
};

namespace {

using Record = ToolServers::Record;

constexpr std::size_t most_tools = 500;
constexpr std::string_view plain_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

std::string full_name(const std::string& server, const std::string& tool) {
  auto name = server + "__" + tool;
  if (name.size() <= 64 && name.find_first_not_of(plain_letters) == std::string::npos) return name;
  std::ranges::replace_if(name, [](char letter) { return plain_letters.find(letter) == std::string::npos; }, '_');
  return name.substr(0, 57) + "_" + sha256(tool).substr(0, 6);
}

void validate(const std::string& name, const ToolServerRequest& request) {
  if (name.empty() || name.size() > 30 || name.find_first_not_of(plain_letters) != std::string::npos ||
      (name + "_").find("__") != std::string::npos) {
    fail(ErrorKind::invalid,
         "'{}' cannot name a tool server: use up to 30 letters, digits, '-' and single '_' between them",
         printable(name, 40));
  }
  if (request.url.has_value() == !request.command.empty())
    fail(ErrorKind::invalid, "a tool server has a url or a command, and not both");
  if (request.timeout < 1s || request.timeout > 24h) fail(ErrorKind::invalid, "timeout must be from 1s to 24h");
  if (request.url) gateway::require_safe_url(*request.url, "url", true);
  if (request.url ? request.setup || !request.env.empty() : !request.headers.empty()) {
    fail(ErrorKind::invalid, "headers go with a url, and env and setup with a command");
  }
  for (const auto& [header, value] : request.headers) {
    if (!gateway::is_token(header)) fail(ErrorKind::invalid, "'{}' cannot name a header", printable(header, 40));
    gateway::require_header_value(value, "the value of " + header);
  }
  if (!request.url) machine::validate({.argv = request.command, .environment = request.env});
}

std::vector<Record> select(Transaction& sql, const UserId& owner) {
  std::vector<Record> records;
  for (const auto& row : sql.query("SELECT server FROM tool_servers WHERE owner_id = ? ORDER BY name", owner))
    records.push_back(row.get<Record>(0));
  return records;
}

std::optional<Record> find_record(Transaction& sql, const UserId& owner, const std::string& name) {
  const auto row =
      sql.query_one("SELECT server FROM tool_servers WHERE owner_id = ? AND name = ?", owner, printable(name));
  return row ? std::optional(row->get<Record>(0)) : std::nullopt;
}

Record load(Transaction& sql, const UserId& owner, const std::string& name) {
  if (auto record = find_record(sql, owner, name)) return std::move(*record);
  fail(ErrorKind::not_found, "there is no tool server '{}'; `roost tool servers` lists them", printable(name, 40));
}

void save(Transaction& sql, const UserId& owner, const Record& record) {
  sql.execute(
      "INSERT INTO tool_servers (owner_id, name, server) VALUES (?, ?, ?)"
      " ON CONFLICT (owner_id, name) DO UPDATE SET server = excluded.server",
      owner, record.name, record);
}

ToolServerInfo describe(const Record& record) {
  ToolServerInfo info{record.name, record.request.url, record.request.command, record.request.rule, record.machine};
  for (const auto& tool : record.tools) info.tools.push_back(full_name(record.name, tool.name));
  return info;
}

Task<std::vector<StoredTool>> list_tools(McpClient& client) {
  std::map<std::string, StoredTool> tools;
  JsonObject parameters;
  for (int pages = 0; pages < 100; ++pages) {
    const auto page = co_await client.request("tools/list", parameters);
    for (const auto tool : Peek(page)["tools"].items()) {
      const auto schema =
          tool["inputSchema"]["type"] == "object" ? tool["inputSchema"].json() : JsonObject{{"type", "object"}};
      tools[tool["name"].text()] = {tool["name"].text(), clip(tool["description"].text(), 4000), json_text(schema)};
    }
    if (tools.size() > most_tools) fail(ErrorKind::too_large, "the tool server has more than {} tools", most_tools);
    if (Peek(page)["nextCursor"].text().empty()) break;
    parameters["cursor"] = page.at("nextCursor");
  }
  std::vector<StoredTool> listed;
  listed.reserve(tools.size());
  for (auto& [name, tool] : tools) listed.push_back(std::move(tool));
  co_return listed;
}

[[noreturn]] void no_such_tool(const std::string& name) {
  fail(ErrorKind::not_found, "there is no tool '{}'; `roost tool ls` lists them, and `tools list` in a machine",
       printable(name, 70));
}

}  // namespace

std::shared_ptr<ToolServers::Live> ToolServers::connect(const UserId& owner, const Record& record) {
  auto made = std::make_shared<Live>(owner, record);
  const auto& request = record.request;
  made->client.emplace(
      request.url ? make_http_transport(gateway_, {owner, *request.url, request.headers, record.reaches_private})
                  : make_stdio_transport(
                        {request.command, request.env, [this, &self = *made] { return prepare_machine(self); }}));
  return made;
}

Task<std::shared_ptr<ToolServers::Live>> ToolServers::live(UserId owner, std::string name) {
  const auto record = co_await database_.read([&](Transaction& sql) { return load(sql, owner, name); });
  auto& entry = live_[{owner, name}];
  if (!entry) entry = connect(owner, record);
  entry->is_stored = true;
  co_return entry;
}

Task<std::shared_ptr<machine::Machine>> ToolServers::prepare_machine(Live& live) {
  if (live.is_retired) fail(ErrorKind::gone, "the tool server was removed or replaced");
  auto& record = live.record;
  if (auto machine = record.machine ? machines_.find(live.owner, *record.machine) : nullptr) {
    co_await machine->stop("its tool server starts anew");
    co_return machine;
  }
  // It is someone else's program, and has no need of the user's memory.
  auto spec = record.request.machine;
  spec.memory = machine::MemoryAccess::none;
  spec.memory_folders.clear();
  const auto machine = co_await machines_.create(live.owner, spec);
  const auto set_up = [&]() -> Task<> {
    if (const auto& setup = record.request.setup) {
      const auto result =
          co_await within(30min, "the setup", machine::run_script(machine, R"(bash -ec "$1")", {*setup}, mebibytes(1)));
      if (result.code != 0)
        fail(ErrorKind::invalid, "the setup exited with {}: {}", result.code, printable(clip(trim(result.err), 1200)));
    }
    record.machine = machine->record().id;
  };
  const auto keep_or_remove = [&]() -> Task<> {
    if (record.machine != machine->record().id || live.is_retired)
      co_return co_await machine->remove("its tool server could not be set up");
    if (!live.is_stored) co_return;
    co_await database_.write([&](Transaction& sql) {
      auto stored = load(sql, live.owner, record.name);
      stored.machine = record.machine;
      save(sql, live.owner, stored);
    });
  };
  co_await finally(set_up(), keep_or_remove());
  co_return machine;
}

void ToolServers::retire(const UserId& owner, const std::string& name) {
  if (const auto entry = live_.extract({owner, name})) entry.mapped()->is_retired = true;
}

Task<> ToolServers::remove_machine(UserId owner, std::optional<MachineId> id) {
  if (const auto machine = id ? machines_.find(owner, *id) : nullptr)
    co_await machine->remove("its tool server was removed");
}

Task<ToolServerInfo> ToolServers::add(identity::Caller caller, std::string name, ToolServerRequest request) {
  validate(name, request);
  const auto& owner = caller.user;
  const auto made = connect(owner, {name, request, caller.role == identity::Role::administrator});
  std::optional<Record> old;
  const auto ask_and_store = [&]() -> Task<> {
    made->record.tools = co_await list_tools(*made->client);
    co_await database_.write([&](Transaction& sql) {
      old = find_record(sql, owner, name);
      auto record = made->record;
      if (old) record.rules = old->rules;
      save(sql, owner, record);
      identity::AuditLog::append(sql, owner,
                                 {.type = "policy", .decision = "added", .rule = "the tool server " + name});
      sql.after_commit([&] {
        retire(owner, name);
        made->is_stored = true;
        live_[{owner, name}] = made;
      });
    });
  };
  const auto clean_up = [&]() -> Task<> {
    co_await remove_machine(owner, !made->is_stored ? made->record.machine : old ? old->machine : std::nullopt);
  };
  co_await finally(ask_and_store(), clean_up());
  co_return describe(made->record);
}

Task<ToolServerInfo> ToolServers::refresh(UserId owner, std::string name) {
  const auto server = co_await live(owner, name);
  const auto listed = co_await list_tools(*server->client);
  co_return co_await database_.write([&](Transaction& sql) {
    auto record = load(sql, owner, name);
    record.tools = listed;
    save(sql, owner, record);
    return describe(record);
  });
}

Task<> ToolServers::remove(UserId owner, std::string name) {
  const auto record = co_await database_.write([&](Transaction& sql) {
    auto old = load(sql, owner, name);
    sql.execute("DELETE FROM tool_servers WHERE owner_id = ? AND name = ?", owner, name);
    identity::AuditLog::append(sql, owner,
                               {.type = "policy", .decision = "removed", .rule = "the tool server " + name});
    return old;
  });
  retire(owner, name);
  co_await remove_machine(owner, record.machine);
}

Task<std::vector<ToolServerInfo>> ToolServers::list(UserId owner) const {
  std::vector<ToolServerInfo> servers;
  std::ranges::transform(co_await database_.read([&](Transaction& sql) { return select(sql, owner); }),
                         std::back_inserter(servers), describe);
  co_return servers;
}

Task<std::vector<ToolInfo>> ToolServers::tools(UserId owner) const {
  std::vector<ToolInfo> all;
  for (const auto& record : co_await database_.read([&](Transaction& sql) { return select(sql, owner); })) {
    for (const auto& tool : record.tools) {
      const auto rule = record.rules.find(tool.name);
      all.push_back({full_name(record.name, tool.name), record.name, tool.name, tool.description,
                     try_parse_json(tool.input_schema).value_or(nullptr),
                     rule != record.rules.end() ? rule->second : record.request.rule});
    }
  }
  co_return all;
}

Task<ToolInfo> ToolServers::find(UserId owner, std::string tool) const {
  const auto all = co_await tools(owner);
  const auto found = std::ranges::find(all, tool, &ToolInfo::name);
  if (found == all.end()) no_such_tool(tool);
  co_return *found;
}

Task<> ToolServers::set_rule(UserId owner, std::string name, ToolRule rule) {
  const auto tool = name.find("__") != std::string::npos ? std::optional(co_await find(owner, name)) : std::nullopt;
  co_await database_.write([&](Transaction& sql) {
    auto record = load(sql, owner, tool ? tool->server : name);
    if (!tool) record.rules.clear();
    (tool ? record.rules[tool->own_name] : record.request.rule) = rule;
    save(sql, owner, record);
    identity::AuditLog::append(sql, owner, {.type = "policy", .decision = "set", .rule = to_string(rule) + " " + name});
  });
}

Task<Json> ToolServers::call(UserId owner, ToolInfo tool, Json arguments) {
  const auto server = co_await live(owner, tool.server);
  co_return co_await server->client->request("tools/call", {{"name", tool.own_name}, {"arguments", arguments}},
                                             server->record.request.timeout);
}

}  // namespace roost::agent
