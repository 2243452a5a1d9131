#!/bin/sh
# `memory`, in every machine. The host answers, from what has been synced.

usage() {
  echo 'usage: memory search [--folder F] [--type T] [--since DATE] [--until DATE] [--limit N] WORDS...
       memory show NOTE | memory links NOTE | memory lint | memory sync' >&2
  exit 2
}

ask() {
  service=$1 && shift
  curl --silent --show-error --fail-with-body --noproxy '*' --unix-socket /run/roost/host.sock --get "$@" \
    "http://host/memory/$service"
}

search() {
  words=
  options=$#
  while [ "$options" -gt 0 ]; do
    case $1/$options in
      --folder/1 | --type/1 | --since/1 | --until/1 | --limit/1) usage ;;
      --folder/* | --type/* | --since/* | --until/* | --limit/*)
        set -- "$@" --data-urlencode "${1#--}=$2" && shift 2 && options=$((options - 2))
        ;;
      --folder=* | --type=* | --since=* | --until=* | --limit=*)
        set -- "$@" --data-urlencode "${1#--}" && shift && options=$((options - 1))
        ;;
      *) words="${words:+$words }$1" && shift && options=$((options - 1)) ;;
    esac
  done
  ask search "$@" --data-urlencode "q=$(printf %s "$words" | head -c 4000 | iconv -c -f UTF-8 -t UTF-8 2>/dev/null)"
}

# Git's driver for a pull, given the base, ours and theirs. Like the host, it keeps both sides and never stops.
merge() {
  marked=$(mktemp) || return
  trap 'rm -f "$marked"' EXIT
  for file; do [ -z "$(tail -c 1 "$file")" ] || grep -qaP '\x00' "$file" || echo >>"$file"; done
  git merge-file --stdout --diff3 --marker-size=173 "$2" "$1" "$3" >"$marked" || [ $? -lt 128 ] || return
  awk '
    function is_marker(sign) { return match($0, "^[" sign "]+") && RLENGTH == 173 }
    is_marker("<") { had_base = 0; next }
    is_marker("|") { in_base = 1; next }
    is_marker("=") { in_base = 0; if (had_base) print "<!-- conflict: another writer had this instead -->"; next }
    is_marker(">") { if (had_base) print "<!-- end of conflict -->"; next }
    in_base { had_base = 1; next }
    { print }' "$marked" >"$2"
}

case ${1:-}/$# in
  merge/4) shift && merge "$@" ;;
  search/1) usage ;;
  search/*) shift && search "$@" ;;
  show/2 | links/2) ask "$1" --data-urlencode "note=$2" ;;
  lint/1) ask lint ;;
  sync/1)
    sh /etc/roost/memory-sync sync
    case $? in
      0) ;;
      4) echo 'All is saved, but the latest from elsewhere could not be taken in; try: git pull' >&2 ;;
      *) exit 1 ;;
    esac
    ;;
  *) usage ;;
esac
