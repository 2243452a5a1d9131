#!/bin/sh
# Runs in a machine. `fetch` takes in what others have written to memory. `sync` first commits and pushes what is here.
# `save` is `sync` that stops if there is nothing to push. It then writes nothing, so the host knows that all is saved.
# It exits with 0 if it has done all that, with 4 if only the others' changes are not in, and with 3 if some was refused.

cd /memory || exit 1
[ -d .git ] || { echo '/memory is not a git repository' >&2 && exit 1; }
exec 9<.
flock 9
export GIT_CONFIG_GLOBAL=/dev/null GIT_OPTIONAL_LOCKS=0 GIT_TERMINAL_PROMPT=0 GIT_EDITOR=true LC_ALL=C
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
# By default git flushes no loose object, and one that a crash leaves empty stops all later commits.
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.fsync GIT_CONFIG_VALUE_0=all
upstream=refs/remotes/origin/main
merging=.git/roost-merging

# An agent's own git would fail at our lock.
await_others() {
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    pgrep -x git >/dev/null || { rm -f .git/*.lock .git/refs/*/*.lock .git/refs/remotes/origin/*.lock && return; }
    sleep 0.2
  done
}

commit_index() {
  names=$(git -c core.quotePath=false diff --cached --name-only | head -n 4 | tr '\n' ' ')
  [ -n "$names" ] || [ -e .git/MERGE_HEAD ] || return 0
  git commit --quiet --no-verify --message "Update $names"
}

commit_all() {
  changes=$(git status --porcelain) || return
  [ -n "$changes" ] || [ -e .git/MERGE_HEAD ] || return 0
  await_others
  git add --all && commit_index
}

# The host merges what goes to refs/for/main, so this never has to pull first.
push() {
  git merge-base --is-ancestor "$1" $upstream 2>/dev/null && return
  verb='sync'
  git push --quiet --no-verify origin "$1:refs/for/main"
}

# After old history was dropped, our commits go on top of the new.
fetch() {
  git fetch --quiet --no-write-fetch-head origin || return
  git merge-base HEAD $upstream >/dev/null && return
  base=$(git merge-base --fork-point $upstream HEAD) || return
  pushed=refs/pushed/main
  if git merge-base --is-ancestor "$base" $pushed 2>/dev/null && git merge-base --is-ancestor $pushed HEAD; then base=$pushed; fi
  git rebase --quiet --autostash --onto $upstream "$base" || { git rebase --abort && false; }
}

# What was refused may be only in some commit on the way, or in a few files. Those stay here, uncommitted.
push_what_passes() {
  fetch || return
  push HEAD 2>/dev/null && return
  refused=$(mktemp) || return
  curl --silent --fail --noproxy '*' --unix-socket /run/roost/host.sock --output "$refused" http://host/memory/refused &&
    git reset --quiet --soft "$(git merge-base HEAD $upstream)" &&
    { [ ! -s "$refused" ] || { code=3 && git --literal-pathspecs reset --quiet --pathspec-file-nul --pathspec-from-file="$refused"; }; } &&
    commit_index && push HEAD
  set -- $?
  rm -f "$refused"
  return "$1"
}

# A stash or another branch is not for the vault, but must not go with the machine. The host keeps its files.
set_aside() {
  commits=$(git for-each-ref --no-merged HEAD --no-merged $upstream --format='%(objectname)' refs/heads) || return
  [ ! -e .git/logs/refs/stash ] || commits="$commits $(git stash list --format='%H %P' | cut -d ' ' -f 1,4)"
  for commit in $commits; do git push --quiet --no-verify origin "$commit:refs/aside/main" || return; done
}

catch_up() {
  fetch || return
  git merge-base --is-ancestor $upstream HEAD && return
  await_others
  git rev-parse HEAD $upstream >$merging && sync $merging || return
  git merge --quiet --ff-only $upstream 2>/dev/null
  set -- $?
  sync --file-system . && rm $merging && return "$1"
}

# A crash or a failed write in mid-merge leaves files missing, cut short or with zeros, and the next commit would pass
# that on as an edit. Each is put back as HEAD has it. A file that differs in any other way has been edited since.
mend_merge() {
  [ -e $merging ] || return 0
  if { read -r old && read -r new; } <$merging; then
    await_others
    # shellcheck disable=SC2016
    git diff --name-only --no-renames -z "$old" "$new" | GIT_LITERAL_PATHSPECS=1 xargs -0 -r sh -c '
      old=$1 new=$2 && shift 2
      for path; do
        [ ! -f "$path" ] || git cat-file blob "$old:$path" | cmp -s - "$path" ||
          ! git cat-file blob "$new:$path" | cmp -l -n "$(wc -c <"$path")" - "$path" 2>&1 | grep -qv " 0$" || continue
        git update-index --force-remove -- "$path" || exit 255
        [ ! -f "$path" ] || rm -- "$path"
        ! git cat-file -e "HEAD:$path" || git checkout --quiet HEAD -- "$path" || exit 255
      done 2>/dev/null' sh "$old" "$new" || return
  fi
  sync --file-system . && rm $merging
}

verb=$1
code=0
if [ -e .git/roost-read-only ]; then
  chmod -R u+w .
  mend_merge && catch_up || code=4
  find . -name .git -prune -o -exec chmod a-w {} +
  exit $code
fi
mend_merge || exit 1
if [ "$verb" != fetch ]; then
  if [ -d .git/rebase-merge ] || [ -d .git/rebase-apply ]; then
    push refs/heads/main
    echo 'a rebase is in progress there' >&2 && exit 1
  fi
  commit_all || exit 1
  push HEAD || push_what_passes || exit 1
  read -r head <.git/HEAD
  [ "$head" = 'ref: refs/heads/main' ] || push refs/heads/main || exit 1
  set_aside || exit 1
fi
[ "$verb" != save ] || exit 4
catch_up || [ $code = 3 ] || code=4
exit $code
