#include "api/agent_routes.hpp"

namespace roost::api {

void add_model_routes(Router& router, model::Models& models) {
  using model::Model;

  router.add("GET", "/models", "List models, the default first; no route gives a key")
      .reply([&](Call& call) -> Task<store::Page<Model>> {
        co_return store::Page<Model>{co_await models.list(call.caller.user)};
      });

  router.add("PUT", "/models/{name}", "Add a model, or replace one")
      .takes<model::ModelRequest>()
      .reply([&](Call& call) -> Task<Model> {
        co_return co_await models.add(call.caller, call.path.at("name"), co_await call.body<model::ModelRequest>());
      });

  router.add("POST", "/models/{name}/default", "Make it the default").reply([&](Call& call) {
    return models.make_default(call.caller.user, call.path.at("name"));
  });

  router.add("DELETE", "/models/{name}", "Remove a model and its key").reply([&](Call& call) -> Task<Nothing> {
    co_await models.remove(call.caller.user, call.path.at("name"));
    co_return Nothing{};
  });

  router.add("PUT", "/shared-models/{name}", "Add or replace a model that every user has; they never see its key")
      .for_administrators()
      .takes<model::ModelRequest>()
      .reply([&](Call& call) -> Task<Model> {
        co_return co_await models.share(call.caller, call.path.at("name"), co_await call.body<model::ModelRequest>());
      });

  router.add("DELETE", "/shared-models/{name}", "Remove a shared model and its key")
      .for_administrators()
      .reply([&](Call& call) -> Task<Nothing> {
        co_await models.stop_sharing(call.path.at("name"));
        co_return Nothing{};
      });
}

}  // namespace roost::api
