#pragma once

// Keeping a conversation within what its model can take.

#include "model/client.hpp"

namespace roost::agent {

/// By the model's last count, and an estimate of what has come since.
bool is_nearly_full(const model::Prompt& prompt, const model::Model& model);

/// Asks the model for a summary that can take the conversation's place.
Task<std::string> summarize(const model::Client& client, const usage::Payer& payer, const model::Model& model,
                            std::span<const model::Message> messages, const model::Progress& progress);

/// Without what a model may refuse for ever, and so end the session: files, and thoughts signed for another prompt.
/// Nothing if there is none of that.
std::optional<std::vector<model::Message>> made_plain(std::vector<model::Message> messages);

}  // namespace roost::agent
