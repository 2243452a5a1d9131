#pragma once

#include "agent/services.hpp"

namespace roost::agent {

BOOST_DEFINE_ENUM_CLASS(AgentKind, shell, hosted, resident)

struct AgentInfo {
  std::string name;
  AgentKind kind = AgentKind::shell;
  std::string description;
  std::vector<std::string> packages;
  bool installed = true;
  bool is_default = false;
};
BOOST_DESCRIBE_STRUCT(AgentInfo, (), (name, kind, description, packages, installed, is_default))

/// Every agent, by its name. It reads the catalog at each use, so a change to that needs no restart.
class Roster final : public session::Agents {
 public:
  /// The tables of this whole folder.
  static store::Schema schema();

  Roster(const Services& services, fs::path catalog, std::string usual)
      : services_(services), catalog_(std::move(catalog)), usual_(std::move(usual)) {}

  std::shared_ptr<session::Agent> find(const std::string& name) override;
  std::string usual() const override { return usual_.empty() ? "roost" : usual_; }

  std::vector<AgentInfo> list() const;
  Task<> install(UserId owner, std::string name, Installer::Progress progress);

 private:
  Definition definition_of(const std::string& name) const;

  const Services& services_;
  fs::path catalog_;
  std::string usual_;
};

}  // namespace roost::agent
