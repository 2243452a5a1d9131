# shellcheck shell=bash
# Completion of roost for bash. Where roost offers nothing, bash completes file names.

_roost() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f1)
}

complete -o default -F _roost roost
