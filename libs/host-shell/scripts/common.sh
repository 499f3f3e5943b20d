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

has() { command -v "$1" >/dev/null; }

is_linux() { [ "${SYSTEM:=$(uname -s)}" = Linux ]; }

digest_of() {
  if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -c1-64
}

# Ends a command after $1 seconds. macOS has no timeout, and has perl.
within() {
  if has timeout; then
    timeout -s KILL "$@"
  elif has perl; then
    PERL_BADLANG=0 perl -e 'alarm shift; exec { $ARGV[0] } @ARGV; exit 127' "$@"
  else
    shift && "$@"
  fi
}

briefly() { within 20 "$@"; }

# Runs a hub's one-shot command, which must not hang the script or flood its output.
# A start-up file's NODE_OPTIONS is for sessions, and may keep Node from starting.
ask() { briefly env NODE_OPTIONS= PATH="${SEARCH_PATH:-$PATH}" "$@" </dev/null 2>&1 | head -c 65536; }

# Prints a path with the symlinks at its end followed.
resolve() {
  hops=0
  while [ -L "$1" ] && [ "$((hops += 1))" -le 40 ]; do
    link=$(readlink "$1")
    case $link in /*) set -- "$link" ;; *) set -- "${1%/*}/$link" ;; esac
  done
  printf '%s' "$1"
}

# Prints the nearest directory above a path that exists.
existing_above() {
  set -- "${1%/*}"
  while [ -n "$1" ] && [ ! -e "$1" ]; do set -- "${1%/*}"; done
  printf '%s/' "$1"
}

# The Node that nvm would select. Its set-up runs only in interactive shells.
nvm_directory() {
  nvm=${NVM_DIR:-$HOME/.nvm}
  [ -d "$nvm/versions/node" ] || nvm=${XDG_CONFIG_HOME:-$HOME/.config}/nvm
  [ -d "$nvm/versions/node" ] || return
  # One alias may name another: default, lts/*, lts/iron, v20.10.0.
  wanted=default hops=0
  while [ -f "$nvm/alias/$wanted" ] && [ "$((hops += 1))" -le 8 ]; do wanted=$(cat "$nvm/alias/$wanted"); done
  wanted=${wanted#v}
  case $wanted in system) return ;; [0-9]*.*.*) ;; [0-9]*) wanted=$wanted. ;; *) wanted= ;; esac
  version=$(for found in "$nvm/versions/node/v$wanted"*; do printf '%s\n' "${found##*/v}"; done |
    sort -t . -k 1,1n -k 2,2n -k 3,3n | tail -n 1)
  printf '%s\n' "$nvm/versions/node/v$version/bin"
}

# Sets SEARCH_PATH to where the user's programs are, which is more than an SSH command is told.
discover_path() {
  SEARCH_PATH=$({
    nvm_directory
    # On standard input, because tcsh takes -l only when it is the one option.
    # The mark ends the reading, since a daemon that the login starts may keep the pipe open.
    { echo /usr/bin/env | briefly "${SHELL:-sh}" -l; printf '\n%s\n' "$MARK"; } 2>/dev/null |
      sed -n -e "/^$MARK\$/q" -e 's/^PATH=//p' | tail -n 1
    printf '%s\n' "$PATH" "$HOME/.local/bin" "$HOME/bin" "$HOME/go/bin" "$HOME/.volta/bin" \
      "$HOME/.asdf/shims" "$HOME/.local/share/mise/shims" \
      "$HOME/.local/share/fnm/aliases/default/bin"
  } | tr ':' '\n' | awk '/^\// && !seen[$0]++' | while IFS= read -r directory; do
    if [ -d "$directory" ]; then printf '%s:' "$directory"; fi
  done)
  SEARCH_PATH=${SEARCH_PATH%:}
}

find_program() { (PATH=$SEARCH_PATH && found=$(command -v "$1") && [ -x "$found" ] && printf '%s' "$found"); }

# Prints the program that a "#!" line asks for, looking through env.
interpreter_in() {
  awk 'NR == 1 && sub(/^#! */, "") { i = 1
    if ($1 ~ /\/env$/) for (i = 2; i < NF && $i ~ /^-|=/; i++);
    print $i }'
}

# Prints the interpreter that a file needs and the host lacks.
missing_interpreter() {
  needed=$(head -c 256 "$1" | LC_ALL=C tr -d '\0' | interpreter_in)
  [ -n "$needed" ] && ! find_program "$needed" >/dev/null && printf '%s' "$needed"
}

locate_binary() {
  case $EVENER_PATH in
    '')
      BINARY=$KNOWN_BINARY
      [ -e "$BINARY" ] || BINARY=$(find_program evener) || BINARY=$HOME/.local/bin/evener
      ;;
    \~/*) BINARY=$HOME/${EVENER_PATH#??} ;;
    /*) BINARY=$EVENER_PATH ;;
    *) BINARY=$HOME/$EVENER_PATH ;;
  esac
}

# Sets BINARY to where the hub is, or else to where it would be installed. The remembered
# SEARCH_PATH is used for as long as it is enough to run the hub.
find_binary() {
  if [ -n "$SEARCH_PATH" ]; then
    locate_binary
    if [ -f "$BINARY" ] && ! missing_interpreter "$BINARY" >/dev/null; then return; fi
  fi
  discover_path
  locate_binary
}

is_legacy() {
  case $1 in *hub_endpoint_schema*) return 1 ;; *'"protocol"'*) return 0 ;; *) return 1 ;; esac
}
