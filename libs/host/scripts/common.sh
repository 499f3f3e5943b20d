# Precedes every script. POSIX sh; inputs arrive as upper-case variables.

STATE="${XDG_STATE_HOME:-$HOME/.local/state}/drover"

# Output is a series of named sections behind a random mark, so that a login greeting or a
# program's chatter cannot pass for an answer.
section() { printf '\n%s %s\n' "$MARK" "$1"; }

report() {
  section "$1"
  printf '%s' "$2"
}

fail() {
  report error "$1"
  report message "$2"
  section end
  exit 1
}

digest_of() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$1" | cut -c1-64
}

# Runs a hub's one-shot command, which must not hang the script or flood its output.
ask() {
  if command -v timeout >/dev/null; then timeout -s KILL 20 "$@"; else "$@"; fi </dev/null 2>&1 |
    head -c 65536
}

# Sets BINARY to where the hub is, or else to where it would be installed.
find_binary() {
  if [ -n "$EVENER_PATH" ]; then
    case $EVENER_PATH in
      \~/*) BINARY=$HOME/${EVENER_PATH#??} ;;
      /*) BINARY=$EVENER_PATH ;;
      *) BINARY=$HOME/$EVENER_PATH ;;
    esac
    return
  fi
  for BINARY in "$KNOWN_BINARY" "$(command -v evener)"; do
    case $BINARY in /*) [ -e "$BINARY" ] && return ;; esac
  done
  BINARY=$HOME/.local/bin/evener
}

ask_endpoint() { ask "$BINARY" hub endpoint --json ${CONFIG_PATH:+--config "$CONFIG_PATH"}; }

pid_in() { sed -n 's/.*"pid": *\([0-9][0-9]*\).*/\1/p' | head -n 1; }

# Prints what tells a process from a later one with the same pid. Fails for a dead one.
birth_of() {
  if [ -d /proc/self ]; then
    stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
    # shellcheck disable=SC2086
    set -- ${stat##*) }
    [ "$1" != Z ] && printf '%s-%s' "$(cut -c1-8 /proc/sys/kernel/random/boot_id)" "${20}"
  else
    stat=$(ps -o stat= -o lstart= -p "$1") || return 1
    case $stat in Z*) return 1 ;; esac
    printf '%s' "${stat#* }" | tr -cd 'A-Za-z0-9'
  fi
}

# Whether this pid is a hub of this user's, and not a bridge or a session.
is_hub() {
  birth_of "$1" >/dev/null || return 1
  if [ -d /proc/self ]; then
    owner=$(awk '/^Uid:/ { print $2 }' "/proc/$1/status")
    argv=$(tr '\0' ' ' <"/proc/$1/cmdline")
  else
    owner=$(ps -o uid= -p "$1" | tr -d ' ')
    argv="$(ps -o command= -p "$1") "
  fi
  [ "$owner" = "$(id -u)" ] || return 1
  case $argv in *" hub " | *" hub -"*) return 0 ;; *) return 1 ;; esac
}

# Prints the systemd unit that runs this pid, if it is named as a hub's.
unit_of() {
  sed 's|.*/||' "/proc/$1/cgroup" 2>/dev/null | grep -i 'evener' | grep -i 'hub' |
    grep '\.service$' | head -n 1
}

# Prints the pid in a state root's runtime record, if it is a hub that has that root's lock open.
# The record outlives a crash, and its pid may be anyone's by now.
recorded_hub() {
  root=$(cd "${1:-${XDG_STATE_HOME:-$HOME/.local/state}/evener}" 2>/dev/null && pwd -P) || return 1
  [ -f "$root/hub-endpoint.json" ] || return 1
  pid=$(pid_in <"$root/hub-endpoint.json")
  [ -n "$pid" ] && is_hub "$pid" || return 1
  if [ -d /proc/self ]; then
    for descriptor in "/proc/$pid/fd/"*; do readlink "$descriptor"; done | grep -qxF "$root/hub.lock" ||
      return 1
  fi
  printf '%s' "$pid"
}
