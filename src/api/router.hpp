#pragma once

#include <deque>

#include "api/schema.hpp"
#include "api/site.hpp"
#include "api/throttle.hpp"
#include "http/server.hpp"
#include "identity/accounts.hpp"
#include "identity/audit.hpp"
#include "identity/devices.hpp"

namespace roost::api {

/// One authenticated request.
struct Call {
  http::Request& request;
  identity::Caller caller;
  std::map<std::string, std::string> path;

  template <class IdType>
  IdType id(const std::string& name = "id") const {
    return IdType::parse(path.at(name));
  }

  std::optional<std::string> query(std::string_view name) const;
  std::optional<std::int64_t> count(std::string_view name) const;

  /// The caller, or the one whom an administrator names in the query's `user`.
  UserId subject() const;

  /// The `limit` of a list: 100 by default, and at most 1000.
  std::int64_t limit() const;
  std::optional<std::string> idempotency_key() const;

  /// An empty body is an empty object. An unknown field is an error.
  template <class T>
  Task<T> body() const {
    co_return from_json<T>(co_await json_body(), UnknownFields::refuse);
  }

 private:
  Task<Json> json_body() const;
};

/// A route, with all that the OpenAPI document says of it.
struct Route {
  using Handler = std::function<Task<http::Response>(Call&)>;

  struct Parameter {
    std::string place;
    std::string name;
    std::string description;
  };

  std::string method;
  std::string path;
  std::string summary;
  std::vector<Parameter> parameters;
  JsonObject request_content;
  JsonObject response_content;
  int status = 200;
  Handler handler;
  bool needs_token = true;
  bool takes_password = false;
  identity::Area area = identity::Area::account;  ///< By the start of its path.
  identity::Access access = identity::Access::write;
  bool needs_administrator = false;
  bool admits_services = false;
  bool is_recorded_by_handler = false;
  bool stores = false;

  /// It is called with no caller.
  Route& checks_its_own_secret();

  /// For git, which sends the token as a password, and only once it is asked for one.
  Route& takes_token_as_password();

  /// Unless it only reads, each use is recorded as an administrative act: by the router before it acts, or with
  /// `by_handler`, in the transaction that makes the change.
  enum class Recording { by_router, by_handler };
  Route& for_administrators(Recording recording = Recording::by_router);

  /// A service's token may use it as itself. For any other route it must name an end user.
  Route& for_services();

  /// Where its method does not tell.
  Route& needs(identity::Access wanted);

  /// It is refused to one whose disk quota is used up.
  Route& takes_disk();
  Route& query(std::string name, std::string description);
  Route& header(std::string name, std::string description);
  Route& takes(const char* media_type, const JsonObject& schema = {});
  Route& gives(const char* media_type, const JsonObject& schema = {});
  void handle(Handler action) { handler = std::move(action); }

  template <class T>
  Route& takes() {
    return takes("application/json", schema_of<T>());
  }

  /// For a handler that gives a value, which is sent as JSON.
  template <class Action>
  void reply(Action action, int success = 200) {
    using Value = typename std::invoke_result_t<Action, Call&>::value_type;
    status = success;
    gives("application/json", schema_of<Value>());
    handle([action, success](Call& call) -> Task<http::Response> {
      co_return http::json_response(to_json(co_await action(call)), success);
    });
  }
};

/// The reply of a route that has nothing to say.
struct Nothing {};
BOOST_DESCRIBE_STRUCT(Nothing, (), ())

std::optional<std::string> bearer_token(const http::Head& head);

/// Whom a service acts for.
std::optional<std::string> end_user_in(const http::Head& head);

// For a route that makes a credential, which would outlast the revocation of the caller's. Both throw `forbidden`.
void refuse_end_users(const Call& call);
void refuse_devices(const Call& call, std::string_view act);

class Router {
 public:
  struct Parts {
    identity::Accounts& accounts;
    identity::Devices& devices;
    identity::AuditLog& audit;
    const Site& site;
    Throttle& throttle;
    std::function<Task<>(UserId)> require_disk;
  };

  explicit Router(Parts parts) : parts_(std::move(parts)) {}

  /// `path` follows /api/v1, and has its variables in braces.
  Route& add(std::string method, const std::string& path, std::string summary);
  const std::deque<Route>& routes() const { return routes_; }

  /// Checks the token or cookie before anything else, unless the route has said not to, so none is left open by
  /// mistake.
  Task<http::Response> dispatch(http::Request& request) const;

 private:
  Task<identity::Caller> authenticate(const http::Head& head) const;
  Task<identity::Caller> authenticate_git(const http::Head& head) const;
  Task<http::Response> serve(const Route& route, Call& call) const;
  Task<http::Response> act_as_administrator(const Route& route, Call& call) const;

  Parts parts_;
  std::deque<Route> routes_;
};

}  // namespace roost::api
