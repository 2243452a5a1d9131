#pragma once

#include "gateway/gateway.hpp"

namespace roost::model {

BOOST_DEFINE_ENUM_CLASS(Api, anthropic, openai, gemini)

struct ModelRequest {
  std::optional<Api> api;
  std::optional<std::string> url;
  std::optional<std::string> id;
  std::optional<std::int64_t> context;
  std::optional<std::int64_t> max_output;
  std::string key;
  bool is_default = false;
};
BOOST_DESCRIBE_STRUCT(ModelRequest, (), (api, url, id, context, max_output, key, is_default))

struct Model {
  std::string name;
  Api api = Api::anthropic;
  std::string url;
  std::optional<std::string> id;  ///< As its provider knows it. Without one, a harness picks its own.
  std::int64_t context = 0;       ///< In tokens, as the next.
  std::optional<std::int64_t> max_output;
  bool has_key = false;
  bool reaches_private = false;  ///< An administrator gave its URL.
  bool is_default = false;
  Time created_at;
  bool is_shared = false;  ///< It is the installation's, and every user has it.

  std::string id_or_default() const;
  std::string secret_name() const { return (is_shared ? "shared-model:" : "model:") + name; }
  gateway::ModelGrant grant() const;
};
BOOST_DESCRIBE_STRUCT(Model, (),
                      (name, api, url, id, context, max_output, has_key, reaches_private, is_default, created_at,
                       is_shared))

/// The models that each user has added. A key is a secret like any other, bound to the model's host.
class Models {
 public:
  static store::Schema schema();

  Models(store::Database& database, identity::Secrets& secrets, gateway::Policies& policies)
      : database_(database), secrets_(secrets), policies_(policies) {}

  /// It replaces one of the same name.
  Task<Model> add(identity::Caller caller, std::string name, ModelRequest request);
  Task<> remove(UserId owner, std::string name);

  // The same for one that every user has, unless they have their own of that name. Its key goes nowhere but to it.
  Task<Model> share(identity::Caller administrator, std::string name, ModelRequest request);
  Task<> stop_sharing(std::string name);

  Task<Model> make_default(UserId owner, std::string name);

  /// The default first, and then by age; the shared ones after their own.
  Task<std::vector<Model>> list(UserId owner) const;

  /// The one that is named, or else the first that speaks one of `apis`. Throws `invalid`, saying how to add one.
  Task<Model> choose(UserId owner, std::optional<std::string> name, std::vector<Api> apis) const;

  /// Null for a model that needs none. Throws if it cannot be used.
  identity::Secrets::Held key_of(const UserId& owner, const Model& model) const;

 private:
  Task<Model> put(UserId owner, Model model, ModelRequest request);
  Task<> erase(UserId owner, Model model);

  store::Database& database_;
  identity::Secrets& secrets_;
  gateway::Policies& policies_;
};

}  // namespace roost::model
