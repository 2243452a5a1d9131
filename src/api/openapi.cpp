#include "api/routes.hpp"

namespace roost::api {
namespace {

using Array = boost::json::array;

Array parameters_of(const Route& route) {
  const JsonObject text{{"type", "string"}};
  Array parameters;
  for (const auto& segment : split(route.path, '/')) {
    if (!segment.starts_with('{')) continue;
    parameters.emplace_back(JsonObject{
        {"name", segment.substr(1, segment.size() - 2)}, {"in", "path"}, {"required", true}, {"schema", text}});
  }
  for (const auto& [place, name, description] : route.parameters) {
    parameters.emplace_back(JsonObject{{"name", name}, {"in", place}, {"description", description}, {"schema", text}});
  }
  return parameters;
}

/// Null for a route that only a token with no scopes may use.
Json scope_of(const Route& route) {
  if (route.area == identity::Area::account) return nullptr;
  const bool only_reads = route.area != identity::Area::any && route.access == identity::Access::read;
  return Json(to_string(route.area) + (only_reads ? ":read" : ""));
}

JsonObject describe(const Route& route) {
  JsonObject responses{{"default", JsonObject{{"$ref", "#/components/responses/Problem"}}}};
  responses[std::to_string(route.status)] = JsonObject{{"description", "Success"}, {"content", route.response_content}};
  JsonObject operation{{"summary", route.summary}, {"parameters", parameters_of(route)}, {"responses", responses}};
  if (!route.needs_token) operation["security"] = Array();
  if (route.needs_token) operation["x-scope"] = scope_of(route);
  if (route.needs_administrator) operation["x-role"] = "administrator";
  if (!route.request_content.empty()) operation["requestBody"] = JsonObject{{"content", route.request_content}};
  return operation;
}

JsonObject components() {
  const JsonObject content{{"application/problem+json", JsonObject{{"schema", schema_of<http::Problem>()}}}};
  const JsonObject problem{{"description", "An RFC 9457 problem document"}, {"content", content}};
  const JsonObject token{{"type", "http"}, {"scheme", "bearer"}};
  return {{"responses", JsonObject{{"Problem", problem}}}, {"securitySchemes", JsonObject{{"token", token}}}};
}

Json document(const Router& router) {
  JsonObject paths;
  for (const auto& route : router.routes()) {
    auto method = route.method;
    for (auto& letter : method) letter = static_cast<char>(letter - 'A' + 'a');
    paths.emplace(route.path, JsonObject()).first->value().as_object()[method] = describe(route);
  }
  return JsonObject{{"openapi", "3.1.0"},
                    {"info", JsonObject{{"title", "Roost"}, {"version", version()}}},
                    {"security", Array{JsonObject{{"token", Array()}}}},
                    {"paths", paths},
                    {"components", components()}};
}

}  // namespace

std::string version() {
  return ROOST_VERSION;
}

void add_openapi_route(Router& router) {
  router.add("GET", "/openapi.json", "This description")
      .for_services()
      .gives("application/json")
      .handle([&router](Call& /*call*/) -> Task<http::Response> { co_return http::json_response(document(router)); });
}

}  // namespace roost::api
