#pragma once

#include "gateway/fence.hpp"
#include "gateway/model_grant.hpp"
#include "gateway/repository.hpp"

namespace roost::gateway {

/// What holds where no rule does. The last is "public", which C++ cannot name.
enum class Level { none, packages, open };

using roost::to_string;
std::string to_string(Level level);
Level parse_level(std::string_view text);

/// All that bears on one destination of one machine.
struct Policy {
  Level level = Level::packages;
  std::vector<Rule> rules;  ///< Those whose host matches, in their order.
  std::optional<Repository> repository;
  std::optional<ModelGrant> model;
  std::optional<Route> registry;          ///< Set if packages come from there.
  std::vector<std::string> redirections;  ///< Paths there to which a registry has sent this machine.
  const Fence* fence = nullptr;           ///< `level` heeds it already.
};

enum class Verdict {
  allow,
  by_request,  ///< It depends on each request.
  unknown,     ///< Nothing speaks for or against it, so a person may be asked.
  refuse,
};

struct Decision {
  Verdict verdict = Verdict::refuse;
  std::string rule;
  std::string reason;  ///< For a refusal: why, and how to allow it.
  Route route;
  bool is_download = false;    ///< Allowed as a package.
  bool is_repository = false;  ///< A request for the machine's own repository.
  bool is_model = false;       ///< A request for its agent's model.
};

/// For a request, or without one for a whole connection. It is a pure function.
Decision judge(const Policy& policy, const Destination& destination, const RequestLine* request);

}  // namespace roost::gateway
