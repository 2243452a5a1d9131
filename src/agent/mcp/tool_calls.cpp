#include "agent/mcp/tool_calls.hpp"

#include "base/digest.hpp"

namespace roost::agent {
namespace {

using approval::Reach;
using store::Transaction;

constexpr int most_open = 20;

constexpr const char* command =
#include "mcp/tools.sh.inc"
    ;

std::string hash_of(const ToolCall& call) {
  return sha256(call.tool + " " + json_text(call.arguments));
}

void record(Transaction& sql, const ToolCall& call, std::string decision) {
  identity::AuditLog::append(
      sql, call.owner, {.type = "tool", .decision = std::move(decision), .machine = call.machine, .detail = call.tool});
}

void insert(Transaction& sql, const ToolCall& call, const std::optional<ApprovalId>& approval) {
  sql.execute(
      "INSERT INTO tool_calls (owner_id, call_key, request, approval_id) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
      call.owner, call.key, hash_of(call), approval);
}

ToolResult result_of(Peek answer) {
  ToolResult result{.status = answer["isError"].is_true() ? ActionStatus::failed : ActionStatus::completed};
  std::vector<std::string> texts;
  for (const auto item : answer["content"].items()) {
    if (item["type"] == "image") result.images.push_back(item["data"].text());
    const auto text = item["text"].text() + item["resource"]["text"].text() + item["uri"].text();
    texts.push_back(text.empty() && !(item["type"] == "text") ? "[" + item["type"].text() + "]" : text);
  }
  if (texts.empty() && answer["structuredContent"]) texts = {json_text(answer["structuredContent"].json())};
  result.text = join(texts, "\n");
  return result;
}

}  // namespace

Task<ToolResult> ToolCalls::call(ToolCall call) {
  const auto tool = co_await servers_.find(call.owner, call.tool);
  if (!call.arguments.is_object()) fail(ErrorKind::invalid, "a tool's arguments are a JSON object");
  const auto earlier = co_await database_.read([&](Transaction& sql) {
    return sql.query_one("SELECT request, approval_id, result FROM tool_calls WHERE owner_id = ? AND call_key = ?",
                         call.owner, call.key);
  });
  if (earlier && earlier->get<std::string>(0) != hash_of(call))
    fail(ErrorKind::conflict, "that key was used for another call");
  if (const auto result = earlier ? earlier->get<std::optional<ToolResult>>(2) : std::nullopt) co_return *result;

  const auto objection =
      co_await find_objection(call, tool, earlier ? earlier->get<std::optional<ApprovalId>>(1) : std::nullopt);
  if (!objection) co_return co_await run(call, tool);
  co_await database_.write([&](Transaction& sql) { record(sql, call, "refused"); });
  co_return ToolResult{*objection, ActionStatus::denied};
}

Task<std::optional<std::string>> ToolCalls::find_objection(const ToolCall& call, const ToolInfo& tool,
                                                           std::optional<ApprovalId> asked) {
  const auto forbidden = fmt::format("The user does not allow {}.", tool.name);
  if (!asked && tool.rule == ToolRule::deny) co_return forbidden;
  if (!asked && tool.rule == ToolRule::allow && !call.must_ask) co_return std::nullopt;
  if (!asked) {
    // A person cannot answer for what they are not shown.
    if (bounded(call.arguments, largest_field) != call.arguments)
      fail(ErrorKind::too_large, "these arguments are too large to be shown for approval");
    asked = ApprovalId::generate();
    co_await database_.write([&](Transaction& sql) {
      const auto open =
          sql.query_one("SELECT COUNT(*) FROM approvals WHERE machine_id = ? AND status = 'open'", call.machine);
      if (open->get<int>(0) >= most_open)
        fail(ErrorKind::busy, "{} approvals of this machine already wait for an answer", most_open);
      insert(sql, call, asked);
      const auto text =
          fmt::format("Let the agent call {} with {}?", tool.name, printable(json_text(call.arguments), 500));
      approvals_.pose(sql, call.owner, *asked,
                      {"tool",
                       tool.name,
                       text,
                       {Reach::once, Reach::always},
                       call.machine,
                       call.session,
                       JsonObject{{"input", call.arguments}}});
    });
  }
  const auto answer = co_await approvals_.until_settled(call.owner, *asked);
  if (answer.status != approval::Status::approved)
    co_return fmt::format("The call was {}, and did not run.", to_string(answer.status));
  // Days may have passed.
  if ((co_await servers_.find(call.owner, tool.name)).rule == ToolRule::deny) co_return forbidden;
  if (answer.scope == Reach::always) co_await servers_.set_rule(call.owner, tool.name, ToolRule::allow);
  co_return std::nullopt;
}

Task<ToolResult> ToolCalls::run(const ToolCall& call, const ToolInfo& tool) {
  const bool is_first = co_await database_.write([&](Transaction& sql) {
    sql.execute("DELETE FROM tool_calls WHERE started_at < ?", now() - 30 * 24h);
    insert(sql, call, std::nullopt);
    const auto count =
        sql.execute("UPDATE tool_calls SET started_at = ? WHERE owner_id = ? AND call_key = ? AND started_at IS NULL",
                    now(), call.owner, call.key);
    if (count > 0) record(sql, call, "allowed");
    return count > 0;
  });
  if (!is_first)
    co_return ToolResult{"The call was interrupted, and may or may not have run. It was not made again.",
                         ActionStatus::interrupted};

  ToolResult result;
  try {
    const auto answer = co_await servers_.call(call.owner, tool, call.arguments);
    result = result_of(Peek(answer));
  } catch (const Error& error) {
    result = {error.what(), ActionStatus::failed};
  }
  co_await database_.write([&](Transaction& sql) {
    sql.execute("UPDATE tool_calls SET result = ? WHERE owner_id = ? AND call_key = ?",
                ToolResult{clip(result.text, 64 << 10), result.status}, call.owner, call.key);
  });
  co_return result;
}

Task<> ToolCalls::abandon(UserId owner, std::string key) {
  co_await database_.write([&](Transaction& sql) {
    const auto row =
        sql.query_one("SELECT approval_id FROM tool_calls WHERE owner_id = ? AND call_key = ?", owner, key);
    if (row)
      approvals_.withdraw(sql, owner,
                          [&](const auto& one) { return one.id == row->get<std::optional<ApprovalId>>(0); });
  });
}

void ToolCalls::provision(wire::Provision& provision) {
  provision.programs["/usr/local/bin/tools"] = command;
}

}  // namespace roost::agent
