#include "cli/client.hpp"
#include "cli/commands.hpp"
#include "cli/local_server.hpp"
#include "cli/output.hpp"
#include "cli/secret_input.hpp"

namespace roost::cli {
namespace {

struct Model {
  std::string name;
  std::string api;
  std::string url;
  std::optional<std::string> id;
  std::optional<std::int64_t> context;
  bool has_key = false;
  bool is_default = false;
  bool is_shared = false;
};
BOOST_DESCRIBE_STRUCT(Model, (), (name, api, url, id, context, has_key, is_default, is_shared))

std::string path_of(const Invocation& invocation) {
  return invocation.path_of(invocation.has("--shared") ? "shared-models" : "models", "NAME");
}

Task<int> add(const Invocation& invocation) {
  auto wanted = invocation.texts({"api", "url", "id"});
  // Before the key is asked for.
  const auto api = invocation.find("--api");
  if (api != "anthropic" && api != "openai" && api != "gemini")
    fail(ErrorKind::invalid, "--api must be anthropic, openai or gemini; Ollama, llama.cpp and vLLM speak openai");
  if (const auto tokens = invocation.count("--context")) wanted["context"] = *tokens;
  if (const auto tokens = invocation.count("--max-output")) wanted["max_output"] = *tokens;
  if (invocation.has("--default")) wanted["is_default"] = true;
  wanted["key"] =
      invocation.has("--url") ? read_optional_secret("The API key, if it needs one") : read_secret("The API key");

  co_await ensure_server();
  const auto reply = co_await call("PUT", path_of(invocation), wanted);
  const auto model = from_json<Model>(reply);
  print_result(
      invocation, reply,
      fmt::format("Added {}{}. Try: {} run {}\"Say hello\"", model.name, model.is_default ? ", the default" : "",
                  own_name(), model.is_default ? "" : "--model " + model.name + " "));
  co_return 0;
}

Task<int> list(const Invocation& invocation) {
  print_list<Model>(invocation, co_await list_all("/models"), {"NAME", "DEFAULT", "API", "ID", "CONTEXT", "KEY", "URL"},
                    [](const Model& one) -> Row {
                      return {one.name + (one.is_shared ? " (shared)" : ""),
                              one.is_default ? "yes" : "",
                              one.api,
                              one.id.value_or("(the agent's own)"),
                              one.context ? std::to_string(*one.context) : "",
                              one.has_key ? "stored" : "none",
                              one.url};
                    });
  co_return 0;
}

Task<int> make_default(const Invocation& invocation) {
  print_result(invocation, co_await call("POST", invocation.path_of("models", "NAME") + "/default"));
  co_return 0;
}

Task<int> remove(const Invocation& invocation) {
  print_result(invocation, co_await call("DELETE", path_of(invocation)));
  co_return 0;
}

}  // namespace

void add_model_commands(std::vector<Command>& commands) {
  const Option name{"NAME", "From `roost model ls`"};
  commands.push_back({"model", "The models that agents use"});
  commands.push_back(
      {"model add",
       "Add or replace a model, with its API key from standard input; starts the local server if none runs",
       {{"NAME", "What to call it; usually the provider's id for it"},
        {"--api API", "anthropic, openai or gemini"},
        {"--url BASE", "Where it is served; the key may then be empty [the provider's own]"},
        {"--id MODEL", "The provider's id for it, if that is not NAME"},
        {"--context TOKENS", "The size of its context"},
        {"--max-output TOKENS", "The longest reply"},
        {"--default", "Use it where no model is named, as the first one added is"},
        {"--shared", "For every user, who never sees its key (administrators)"}},
       add});
  commands.push_back({"model ls", "List models", {}, list});
  commands.push_back({"model default", "Use a model where none is named", {name}, make_default});
  commands.push_back(
      {"model rm", "Remove a model and its key", {name, {"--shared", "One that every user has"}}, remove});
}

}  // namespace roost::cli
