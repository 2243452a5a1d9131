#pragma once

#include "memory/timeline/extraction.hpp"
#include "memory/timeline/subjects.hpp"
#include "model/client.hpp"

namespace roost::memory::timeline {

/// What one run asks of a model. After one call has failed it makes no more.
class Scribe {
 public:
  Scribe(const model::Client& client, UserId owner, model::Model model, Secrets secrets)
      : client_(client), owner_(std::move(owner)), model_(std::move(model)), secrets_(std::move(secrets)) {}

  // Each gives nothing if the call fails or the answer is of no use.
  Task<std::vector<std::string>> summarise(const Period& period, const std::vector<Source>& sources);
  Task<std::vector<Update>> find_updates(const std::string& news, const Subjects& subjects);

  /// The sources as the model is shown them.
  std::string news_of(const std::vector<Source>& sources) const;

  /// The bytes that each of a prompt's two parts may take.
  std::size_t room() const;

  bool has_given_up() const { return has_given_up_; }
  const std::optional<std::string>& trouble() const { return trouble_; }

 private:
  Task<std::string> ask(std::string instructions, std::string text);

  const model::Client& client_;
  UserId owner_;
  model::Model model_;
  Secrets secrets_;
  bool has_given_up_ = false;
  std::optional<std::string> trouble_;
};

}  // namespace roost::memory::timeline
