#pragma once

#include "model/dialect.hpp"
#include "model/failure.hpp"

namespace roost::model {

/// What a caller hears while it waits for a reply.
struct Progress {
  Listener on_piece;

  /// A try failed, so its pieces count for nothing. With a delay, another follows.
  std::function<void(const Failure&, std::optional<Duration> delay)> on_failure;
};

/// Asks models for replies, through the gateway, and has each one metered.
class Client {
 public:
  Client(const Models& models, const gateway::Outbound& outbound, usage::Ledger& ledger)
      : models_(models), outbound_(outbound), ledger_(ledger) {}

  /// It tries again while that may help. Throws `too_large` if the conversation does not fit, and `invalid` if the
  /// model refuses something else in it.
  Task<Reply> ask(const usage::Payer& payer, const Model& model, const Prompt& prompt, const Progress& progress) const;

  usage::Ledger& ledger() const { return ledger_; }

 private:
  Task<std::variant<Reply, Failure>> try_once(const usage::Payer& payer, const Model& model, const Prompt& prompt,
                                              const Listener& listener) const;

  const Models& models_;
  const gateway::Outbound& outbound_;
  usage::Ledger& ledger_;
};

}  // namespace roost::model
