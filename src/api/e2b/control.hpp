#pragma once

// E2B's control API, which takes a key.

#include "api/e2b/sandboxes.hpp"
#include "base/peek.hpp"
#include "http/server.hpp"

namespace roost::api::e2b {

/// The version of E2B's guest program whose features the SDKs may count on.
inline constexpr std::string_view envd_version = "0.6.4";

struct Control {
  Sandboxes& sandboxes;
  const image::ImageStore& images;
  const std::string& domain;  ///< With its port, unless that is 443.
  http::Request& request;
  identity::KeyHolder key;
  bool is_v2 = false;
  std::string id;  ///< The path's variable.
  Json body;

  Held sandbox() const { return sandboxes.get(key.user, id); }

  /// Not that of a key with a wider network level, or this key would have that level through it.
  bool may_enter(const Sandbox& sandbox) const;

  /// Returns it, or throws `forbidden`.
  Held entered(Held sandbox) const;

  std::optional<std::string> query(std::string_view name) const;

  /// Nothing if it is missing or null. Throws `invalid`, naming it.
  template <class T>
  static std::optional<T> field(Peek object, std::string_view name) {
    try {
      return object[name] ? std::optional(from_json<T>(object[name].json())) : std::nullopt;
    } catch (const Error& error) {
      fail(ErrorKind::invalid, "{}: {}", name, error.what());
    }
  }

  template <class T>
  std::optional<T> field(std::string_view name) const {
    return field<T>(Peek(body), name);
  }

  std::optional<Duration> seconds(std::string_view name) const;

  /// What a client needs to use the sandbox.
  JsonObject handle_of(const Sandbox& sandbox) const;
};

/// The answer to one request, whose `key` is known.
Task<http::Response> serve_control(Control call);

/// Its kind is `invalid`. `advice` says what to use instead.
Error unsupported(std::string_view what, std::string_view advice = {});

// creation.cpp
Task<http::Response> create(Control& call);
Task<http::Response> fork(Control& call);
void read_network_rules(Peek network, Terms& terms);

// listing.cpp
Task<http::Response> list_sandboxes(Control& call);
Task<http::Response> describe_sandbox(Control& call);
Task<http::Response> give_metrics(Control& call);

/// An item of a list, at its place in time.
struct Listed {
  Time time;
  std::string id;
  Json json;
};
http::Response page_of(const Control& call, std::vector<Listed> items);

// templates.cpp
std::string image_of(std::string_view template_name);
Task<std::optional<machine::Checkpoint>> find_snapshot(const Control& call, std::string name);
Task<http::Response> make_snapshot(Control& call);
Task<http::Response> list_snapshots(Control& call);
Task<http::Response> remove_snapshot(Control& call);
Task<http::Response> find_template(Control& call);

}  // namespace roost::api::e2b
