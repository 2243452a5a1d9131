#include "model/models.hpp"

namespace roost::model {
namespace {

using store::Transaction;

struct Provider {
  const char* url;
  const char* model;
  std::int64_t context;
};

Provider provider_of(Api api) {
  switch (api) {
    case Api::anthropic: return {"https://api.anthropic.com", "claude-sonnet-5-5", 200'000};
    case Api::openai: return {"https://api.openai.com/v1", "gpt-6.2-sol", 128'000};
    case Api::gemini: return {"https://generativelanguage.googleapis.com", "gemini-3.8-flash", 1'000'000};
  }
  return {};
}

/// These go into harnesses' settings files as they are, so they hold nothing that would need quoting.
void require_plain(std::string_view text, std::string_view what) {
  if (!text.empty() && text.size() <= 200 &&
      to_lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-:/@+%~[]") == std::string::npos) {
    return;
  }
  fail(ErrorKind::invalid, "{} must be 1 to 200 letters, digits and ._-:/@+%~[]", what);
}

/// People copy a base URL with or without its version, and with a slash at its end.
std::string normalized_url(std::string_view given, Api api, bool allow_http) {
  gateway::require_safe_url(given, "url", allow_http);
  auto url = http::parse_url(given).value();
  if (!url.query.empty()) fail(ErrorKind::invalid, "url may have no query");
  for (const std::string_view end :
       {"/", "/chat/completions", "/messages", api == Api::openai ? "/" : "/v1", "/v1beta"}) {
    if (url.prefix.ends_with(end)) url.prefix.resize(url.prefix.size() - end.size());
  }
  if (api == Api::openai && url.prefix.empty()) url.prefix = "/v1";
  require_plain(url.str(), "url");
  return url.str();
}

Model describe(const identity::Caller& caller, const std::string& name, const ModelRequest& request) {
  require_plain(name, "a model's name");
  if (!request.api) fail(ErrorKind::invalid, "say which API the model speaks: {}", join(enum_names<Api>(), ", "));
  const auto provider = provider_of(*request.api);
  Model model{
      name, *request.api, provider.url, request.id, request.context.value_or(provider.context), request.max_output};
  if (request.url) {
    model.reaches_private = caller.role == identity::Role::administrator;
    model.url = normalized_url(*request.url, model.api, model.reaches_private);
  }
  // Every id of the three providers has a digit, so a name like "work" is only a name.
  if (!model.id && (request.url || name.find_first_of("0123456789") != std::string::npos)) model.id = name;
  if (model.id) require_plain(*model.id, "id");
  if (model.context < 1000 || model.context > 100'000'000)
    fail(ErrorKind::invalid, "context must be 1000 tokens or more");
  if (model.max_output.value_or(1) < 1) fail(ErrorKind::invalid, "max_output must be at least 1");

  model.has_key = !request.key.empty() || !request.url;
  if (model.has_key) gateway::require_header_value(request.key, "the model's API key");
  if (request.key.starts_with("sk-ant-oat")) {
    fail(ErrorKind::invalid, "that is a subscription's token, and Roost takes only an API key");
  }
  model.created_at = now();
  return model;
}

std::vector<Model> select(Transaction& sql, const UserId& owner) {
  std::vector<Model> models;
  for (const auto& row : sql.query("SELECT model FROM models WHERE owner_id IN (?, ?)"
                                   " ORDER BY owner_id = ? DESC, preferred_at DESC, created_at, name",
                                   owner, identity::installation(), owner)) {
    auto model = row.get<Model>(0);
    if (std::ranges::count(models, model.name, &Model::name) > 0) continue;
    models.push_back(std::move(model));
    models.back().is_default = models.size() == 1;
  }
  return models;
}

Model named(const std::vector<Model>& models, const std::string& name, ErrorKind kind) {
  const auto found = std::ranges::find(models, name, &Model::name);
  if (found == models.end()) fail(kind, "there is no model '{}'; `roost model ls` lists them", printable(name, 70));
  return *found;
}

void require_own(const Model& model, const UserId& owner) {
  if (!model.is_shared || owner == identity::installation()) return;
  fail(ErrorKind::conflict, "the model {} is shared with everyone; an administrator changes it with --shared",
       model.name);
}

}  // namespace

std::string Model::id_or_default() const {
  return id.value_or(provider_of(api).model);
}

gateway::ModelGrant Model::grant() const {
  return {name,           url, has_key ? std::optional(secret_name()) : std::nullopt, reaches_private, is_shared,
          id_or_default()};
}

store::Schema Models::schema() {
  return {"model", {R"(
    CREATE TABLE models (
      owner_id TEXT NOT NULL REFERENCES users (id),
      name TEXT NOT NULL,
      model TEXT NOT NULL,
      created_at BIGINT NOT NULL,
      preferred_at BIGINT NOT NULL DEFAULT 0,
      PRIMARY KEY (owner_id, name));
  )"}};
}

Task<Model> Models::add(identity::Caller caller, std::string name, ModelRequest request) {
  co_return co_await put(caller.user, describe(caller, name, request), request);
}

Task<Model> Models::share(identity::Caller administrator, std::string name, ModelRequest request) {
  auto model = describe(administrator, name, request);
  model.is_shared = true;
  co_return co_await put(identity::installation(), model, request);
}

Task<Model> Models::put(UserId owner, Model model, ModelRequest request) {
  const auto& name = model.name;
  const bool had_key = secrets_.find(owner, model.secret_name()) != nullptr;
  const auto added = co_await database_.write([&](Transaction& sql) {
    sql.execute(
        "INSERT INTO models (owner_id, name, model, created_at) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (owner_id, name) DO UPDATE SET model = excluded.model",
        owner, name, model, model.created_at);
    if (model.has_key) {
      const auto grant = model.grant();
      identity::SecretInfo key{
          {.hosts = {to_string(grant.destination())}, .allow_http = model.url.starts_with("http:")}};
      key.name = model.secret_name();
      key.kind = model.is_shared ? identity::SecretKind::shared : identity::SecretKind::model;
      secrets_.put(sql, owner, {key, {request.key}});
    } else if (had_key) {
      secrets_.remove(sql, owner, model.secret_name());
    }
    identity::AuditLog::append(
        sql, owner, {.type = "secret", .decision = "set", .secrets = {model.secret_name()}, .detail = model.url});
    return named(select(sql, owner), name, ErrorKind::internal);
  });
  if (request.is_default) co_return co_await make_default(owner, name);
  co_return added;
}

Task<> Models::remove(UserId owner, std::string name) {
  return erase(std::move(owner), {std::move(name)});
}

Task<> Models::stop_sharing(std::string name) {
  return erase(identity::installation(), {.name = std::move(name), .is_shared = true});
}

Task<> Models::erase(UserId owner, Model model) {
  const auto& name = model.name;
  const bool has_key = secrets_.find(owner, model.secret_name()) != nullptr;
  co_await database_.write([&](Transaction& sql) {
    require_own(named(select(sql, owner), name, ErrorKind::not_found), owner);
    sql.execute("DELETE FROM models WHERE owner_id = ? AND name = ?", owner, name);
    if (has_key) secrets_.remove(sql, owner, model.secret_name());
    model.is_shared ? policies_.forget_shared_model(sql, name) : policies_.forget_model(sql, owner, name);
    identity::AuditLog::append(sql, owner, {.type = "secret", .decision = "removed", .secrets = {model.secret_name()}});
  });
}

Task<Model> Models::make_default(UserId owner, std::string name) {
  co_return co_await database_.write([&](Transaction& sql) {
    auto model = named(select(sql, owner), name, ErrorKind::not_found);
    if (!model.is_default) require_own(model, owner);
    sql.execute("UPDATE models SET preferred_at = CASE WHEN name = ? THEN 1 ELSE 0 END WHERE owner_id = ?", name,
                owner);
    model.is_default = true;
    return model;
  });
}

Task<std::vector<Model>> Models::list(UserId owner) const {
  co_return co_await database_.read([&](Transaction& sql) { return select(sql, owner); });
}

Task<Model> Models::choose(UserId owner, std::optional<std::string> name, std::vector<Api> apis) const {
  const auto models = co_await list(owner);
  const auto suits = [&](const Model& model) { return std::ranges::count(apis, model.api) > 0; };
  std::vector<std::string> api_names;
  api_names.reserve(apis.size());
  for (const auto api : apis) api_names.push_back(to_string(api));
  if (name) {
    const auto model = named(models, *name, ErrorKind::invalid);
    if (suits(model)) co_return model;
    fail(ErrorKind::invalid, "the model {} speaks the API {}, and this agent needs {}", *name, to_string(model.api),
         join(api_names, " or "));
  }
  if (const auto found = std::ranges::find_if(models, suits); found != models.end()) co_return *found;
  fail(ErrorKind::invalid,
       "there is no model{}. Add one with `roost model add NAME --api {}`, with its API key on standard input; or use "
       "`--agent shell`, which runs commands and needs none",
       models.empty() ? "" : " that this agent can use", join(api_names, "|"));
}

identity::Secrets::Held Models::key_of(const UserId& owner, const Model& model) const {
  if (!model.has_key) return nullptr;
  auto key = secrets_.find(owner, model.secret_name());
  // The cipher covers the binding and not the model's row, so the two must agree.
  if (key && !key->info.problem && key->info.hosts == std::vector{to_string(model.grant().destination())}) return key;
  fail(ErrorKind::forbidden, "the key of the model {} cannot be used; `roost model add` sets it again", model.name);
}

}  // namespace roost::model
