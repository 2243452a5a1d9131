#include "agent/hosted/tool.hpp"

#include "base/digest.hpp"

namespace roost::agent {
namespace {

/// Base64 makes it 5 MB, which is the most that Anthropic takes.
constexpr Bytes largest_image{3'750'000};
constexpr Bytes largest_document = mebibytes(20);

bool is_of_type(Peek value, const std::string& type) {
  const auto& json = value.json();
  if (type == "array") return json.is_array() && std::ranges::all_of(json.get_array(), &Json::is_string);
  return type == "string" ? json.is_string() : type == "integer" ? json.is_int64() : json.is_bool();
}

}  // namespace

std::string Use::key() const {
  return sha256(fmt::format("{} {} {} {}", turn.session().id, turn.number(), journal.standing.steps, action.call));
}

Task<std::pair<std::shared_ptr<machine::Machine>, machine::Access>> Use::wake() const {
  if (turn.machine_id() && !turn.machine()) {
    journal.standing.underway.value().has_new_machine = true;
    co_await journal.flush();
  }
  auto access = co_await turn.wake_machine();
  // The turn is cancelled, and so is this.
  if (!access) co_await forever();
  auto machine = turn.machine();
  if (!machine) fail(ErrorKind::gone, "the machine was removed");
  co_return std::pair(std::move(machine), std::move(*access));
}

Task<approval::Approval> Use::ask(approval::Question question) const {
  const auto& session = turn.session();
  auto& asked = journal.standing.underway.value().approvals;
  const auto [place, is_new] = asked.emplace(question.kind + " " + question.subject, ApprovalId::generate());
  const auto id = place->second;
  if (is_new) {
    question.session = session.id;
    journal.also([&approvals = services.approvals, owner = session.owner, id, question](store::Transaction& sql) {
      approvals.pose(sql, owner, id, question);
    });
    co_await journal.flush();
  }
  co_return co_await services.approvals.until_settled(session.owner, id);
}

model::ToolDescription Tool::describe() const {
  if (!schema.is_null()) return {name, description, schema};
  JsonObject properties;
  boost::json::array required;
  for (const auto& parameter : parameters) {
    JsonObject property{{"type", parameter.type}, {"description", parameter.description}};
    if (parameter.type == "array") property["items"] = JsonObject{{"type", "string"}};
    properties[parameter.name] = std::move(property);
    if (parameter.is_required) required.emplace_back(parameter.name);
  }
  return {name, description, JsonObject{{"type", "object"}, {"properties", properties}, {"required", required}}};
}

std::optional<std::string> Tool::find_fault(Peek input) const {
  if (!input.json().is_object()) return "they are not a valid JSON object";
  for (const auto& parameter : parameters) {
    const auto value = input[parameter.name];
    if (!value && parameter.is_required) return parameter.name + " is missing";
    if (value && !is_of_type(value, parameter.type))
      return fmt::format("{} must be of the type {}", parameter.name, parameter.type);
  }
  return std::nullopt;
}

model::Part file_part(const session::Attachment& file) {
  const bool is_image = file.media_type.starts_with("image/");
  if (file.size <= (is_image ? largest_image : largest_document)) {
    return {.kind = model::PartKind::file, .id = file.id.str(), .name = file.name, .media_type = file.media_type};
  }
  return {.text = fmt::format(
              "[{} is {}, which is too large to be shown. Make a smaller copy in the machine, and read that.]",
              file.name, to_string(file.size))};
}

Tool server_tool(const ToolInfo& tool) {
  const auto run = [name = tool.name](const Use& use) -> Task<Result> {
    const auto& session = use.turn.session();
    const bool must_ask = (co_await use.turn.options()).ask.value_or(false);
    const auto answer = co_await use.services.tool_calls.call(
        {session.owner, session.id, {}, use.key(), name, use.input.json(), must_ask});
    Result result{answer.text, answer.status};
    for (const auto& image : std::span(answer.images).first(std::min<std::size_t>(answer.images.size(), 5))) {
      const auto bytes = from_base64(image);
      if (!session::media_type_of(bytes).starts_with("image/")) continue;
      result.files.push_back(
          file_part(co_await use.services.sessions.attachments().add(session.id, FileId::generate(), name, bytes)));
    }
    co_return result;
  };
  return {.name = tool.name,
          .kind = "other",
          .description = tool.description,
          .run = run,
          .is_exempt = true,
          .schema = tool.input_schema};
}

}  // namespace roost::agent
