#!/bin/sh
# Runs in a machine that has a desktop: WIDTHxHEIGHT PORT KEY ACTION [ARGUMENT...]. It starts the screen, unless that
# runs. An action with the KEY of a recent one is not done again.

size=$1 port=$2 key=$3 action=$4
shift 4
state=/dev/shm/roost-desktop
log=$HOME/.cache/roost-desktop.log
export DISPLAY=:1 DBUS_SESSION_BUS_ADDRESS=unix:path=$state/bus LC_ALL=C.UTF-8

# Keys that no keyboard of today has, and that XFCE does not listen for.
spare_keys='208 209 210 211 212 213 214 215 216 217 219 220 221 222 223 224 226 227 228 229 230 231 232 233 234 236 237
  238 239 240'

give_up() {
  echo "$1" >&2
  exit 1
}

shows() {
  xdotool search --onlyvisible --class "$1" >/dev/null 2>&1
}

# The lock `alive` is held for as long as xinit lives, which ends the screen with the session and the session with it.
launch() {
  for program in Xtigervnc dbus-daemon scrot xdotool xfce4-session xinit xmodmap; do
    command -v $program >/dev/null || give_up "its image lacks $program; build it from the recipe \`desktop\`"
  done
  rm -f /tmp/.X1-lock /tmp/.X11-unix/X1 $state/bus $state/ready
  mkdir -p "$(dirname "$log")"
  # shellcheck disable=SC2016
  session='bus=$(dbus-daemon --session --address="$DBUS_SESSION_BUS_ADDRESS" --fork --print-pid) || exit
    trap "kill $bus" EXIT; trap exit HUP TERM; xfce4-session'
  (
    unset LC_ALL
    exec setsid flock --close $state/alive xinit /bin/sh -c "$session" -- "$(command -v Xtigervnc)" :1 \
      -geometry "$size" -depth 24 -nolisten tcp -localhost -rfbport "$port" -SecurityTypes None -UseBlacklist=0 \
      -AlwaysShared -AcceptSetDesktopSize=0 -FrameRate 20 -s 0
  ) </dev/null >"$log" 2>&1 9>&- &
  while flock --nonblock $state/alive true && kill -0 $! 2>/dev/null; do sleep 0.05; done
}

is_alive() {
  ! flock --nonblock $state/alive true
}

# XFCE's windows are there a while before they are drawn.
until_still() {
  for _ in 1 2 3 4 5 6 7 8 9 10; do
    before=$picture picture=$(scrot - | cksum)
    [ "$picture" != "$before" ] || return 0
    sleep 1
  done
}

start() {
  # A screen that has died leaves xinit a moment to notice.
  while [ -e $state/ready ] && is_alive; do
    xdotool getdisplaygeometry >/dev/null 2>&1 && return
    sleep 0.2
  done
  is_alive || launch
  until shows xfdesktop && shows xfce4-panel; do
    is_alive || give_up "it did not start: $(tail -n 5 "$log")"
    sleep 0.2
  done
  until_still
  : >$state/ready
}

# Takes pairs: the characters that the keyboard lacks, and a text. xdotool would lend each a key for an instant, and a
# busy program would look that key up too late.
type_text() {
  while [ $# -gt 0 ]; do
    if [ -n "$1" ]; then
      # shellcheck disable=SC2086
      (symbols=$1 && set -- $spare_keys && for one in $symbols; do echo "keycode $1 = $one $one" && shift; done) |
        xmodmap - || exit
    fi
    xdotool type --delay 8 -- "$2" || exit
    shift 2
    [ $# -eq 0 ] || sleep 1
  done
}

mkdir -p $state || exit
# Callers take turns, so there is one screen, and their keys do not mingle.
exec 9>$state/turn
flock 9
start
if [ -n "$key" ]; then
  recent=$(tail -n 100 $state/keys 2>/dev/null)
  case $recent in *"$key $action"*) exit 0 ;; esac
  printf '%s\n' "$recent" "$key $action" >$state/keys
fi
case $action in
  screenshot) scrot --pointer --format png - ;;
  save) scrot --pointer --format png - >"$1" ;;
  input) xdotool "$@" ;;
  type) type_text "$@" ;;
esac
