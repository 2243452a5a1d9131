#pragma once

#include "machine/spec.hpp"
#include "memory/session_hooks.hpp"
#include "memory/vault.hpp"

namespace roost::memory {

/// A machine knows the vault by this name. No request for it reaches the gateway.
inline constexpr std::string_view vault_host = "memory.roost.internal";

/// For prepare-commit-msg: it names the session in each commit.
std::string commit_hook(const Author& author);

Bytes disk_size_for(Bytes quota);

/// Makes a memory disk that holds a clone of `source` already, since a guest takes many times longer to make one.
Task<> make_seed(Vault& vault, fs::path source, machine::Spec spec, Author author, fs::path disk);

}  // namespace roost::memory
