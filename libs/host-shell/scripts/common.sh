# Precedes every script. POSIX sh; inputs arrive as upper-case variables.
# Starting a program costs far more than a builtin does, so what runs in every deploy uses builtins.

STATE="${XDG_STATE_HOME:-$HOME/.local/state}/drover"
NEWLINE='
'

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

# Prints a small text file, as cat would.
contents_of() {
  [ -r "$1" ] || return 1
  while content='' && IFS= read -r content || [ -n "$content" ]; do printf '%s\n' "$content"; done <"$1"
} 2>/dev/null

current_fence() { printf '%.1024s' "$(contents_of "$STATE/fence")"; }

digest_of() {
  set -- "$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1")"
  printf '%s' "${1%% *}"
}

# Ends a command after $1 seconds. macOS has no timeout, and has perl.
TIMEOUT_PROGRAM=$(command -v timeout)
within() {
  if [ -n "$TIMEOUT_PROGRAM" ]; then
    "$TIMEOUT_PROGRAM" -s KILL "$@"
  elif has perl; then
    PERL_BADLANG=0 perl -e 'alarm shift; exec { $ARGV[0] } @ARGV; exit 127' "$@"
  else
    shift && "$@"
  fi
}

briefly() { within 20 "$@"; }

# Runs a hub's one-shot command, which must not hang the script or flood its output.
# A start-up file's NODE_OPTIONS is for sessions, and may keep Node from starting.
# shellcheck disable=SC2030
ask() { (export NODE_OPTIONS='' PATH="${SEARCH_PATH:-$PATH}" && briefly "$@") </dev/null 2>&1 | head -c 65536; }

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

login_path() {
  # On standard input, because tcsh takes -l only when it is the one option.
  # The mark ends the reading, since a daemon that the login starts may keep the pipe open.
  { echo /usr/bin/env | briefly "${SHELL:-sh}" -l; printf '\n%s\n' "$MARK"; } 2>/dev/null | {
    path=
    while IFS= read -r line && [ "$line" != "$MARK" ]; do
      case $line in PATH=*) path=${line#PATH=} ;; esac
    done
    printf '%s' "$path"
  }
}

# Sets SEARCH_PATH to where the user's programs are, which is more than an SSH command is told.
# shellcheck disable=SC2031
discover_path() {
  rest=$(nvm_directory):$(login_path):$PATH:$HOME/.local/bin:$HOME/bin:$HOME/go/bin:$HOME/.volta/bin
  rest=$rest:$HOME/.asdf/shims:$HOME/.local/share/mise/shims:$HOME/.local/share/fnm/aliases/default/bin:
  SEARCH_PATH=
  while [ -n "$rest" ]; do
    each=${rest%%:*} rest=${rest#*:}
    case :$SEARCH_PATH: in *":$each:"*) continue ;; esac
    case $each in /*) if [ -d "$each" ]; then SEARCH_PATH=${SEARCH_PATH:+$SEARCH_PATH:}$each; fi ;; esac
  done
}

find_program() { (PATH=$SEARCH_PATH && found=$(command -v "$1") && [ -x "$found" ] && printf '%s' "$found"); }

# Prints the program that the "#!" line $1 asks for, looking through env, if the host lacks it.
missing_for_line() (
  case $1 in '#!'*) ;; *) exit 1 ;; esac
  set -f
  # shellcheck disable=SC2086
  set -- ${1#??}
  case $1 in */env)
    shift
    while [ $# -gt 1 ]; do case $1 in -* | *=*) shift ;; *) break ;; esac; done
    ;;
  esac
  [ -n "$1" ] && ! find_program "$1" >/dev/null && printf '%s' "$1"
)

# Prints the interpreter that a file needs and the host lacks.
missing_interpreter() { head -c 256 "$1" | { read -r line; missing_for_line "$line"; }; }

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
