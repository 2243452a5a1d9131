#!/bin/sh
# `tools`, in every machine: the user's server-side tools, which run outside it.

usage() {
  echo 'usage: tools list | tools show NAME | tools call NAME [JSON | -]' >&2
  exit 2
}

# A pause of the machine, or a restart of the server, ends the connection. A call's key makes it safe to ask again.
ask() {
  path=$1 && shift
  while :; do
    curl --silent --fail-with-body --noproxy '*' --unix-socket /run/roost/host.sock --output "$folder/reply" "$@" \
      "http://host/tools$path"
    case $? in
      0) cat "$folder/reply" && exit 0 ;;
      22) cat "$folder/reply" >&2 && exit 1 ;;
      7 | 18 | 52 | 55 | 56) sleep 1 ;;
      *) echo 'tools: cannot reach Roost' >&2 && exit 1 ;;
    esac
  done
}

folder=$(mktemp -d) || exit 1
trap 'rm -rf "$folder"' EXIT
case ${2:-} in *[!A-Za-z0-9_-]*) echo "tools: there is no tool '$2'" >&2 && exit 1 ;; esac
case ${1:-}/$# in
  list/1) ask '' ;;
  show/2) ask "/$2" ;;
  call/2 | call/3)
    if [ "${3:-}" = - ]; then cat; else printf %s "${3:-}"; fi >"$folder/arguments"
    ask "/$2" --header "Idempotency-Key: $(cat /proc/sys/kernel/random/uuid)" --data-binary "@$folder/arguments"
    ;;
  *) usage ;;
esac
