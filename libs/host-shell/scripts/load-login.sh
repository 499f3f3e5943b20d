# Gives a hub that is about to start what login.sh saved in DROVER_LOGIN. It uses only builtins, so
# no value is on a command line. The bundled hub's login-environment.ts keeps to the same rules.

runs_on_node() {
  read -r drover_first <"$1"
  case $drover_first in '#!'*node*) return 0 ;; *) return 1 ;; esac
}

# $1 is the hub's binary. With a second argument, what a service was configured to have stays.
load_login() {
  export DROVER_LOGIN
  drover_login_path=
  [ -r "$DROVER_LOGIN" ] || return 0
  drover_mark=$(printf '\001')
  {
    read -r drover_line
    case $2:$(umask) in :* | *:*022 | *:*002) umask "$drover_line" ;; esac
    while IFS= read -r drover_line; do
      drover_name=${drover_line%%=*}
      case $drover_name in
        PATH) drover_login_path=${drover_line#*=} && continue ;;
        # These say where the hub is, and an SSH command has to find it without them.
        XDG_CONFIG_HOME | XDG_STATE_HOME | EVENER_HUB_*) continue ;;
        # A service manager has defaults for these.
        LANG | LANGUAGE | LC_* | SHELL | SSH_AUTH_SOCK | TMPDIR | XDG_DATA_DIRS) ;;
        *) [ -z "$2" ] || eval "[ -z \"\${$drover_name+set}\" ]" || continue ;;
      esac
      # Node may refuse to start with it. The bundled hub reads it from the file for its sessions.
      if [ "$drover_name" = NODE_OPTIONS ] && runs_on_node "$1"; then unset NODE_OPTIONS && continue; fi
      while :; do
        case $drover_line in *"$drover_mark"*) ;; *) break ;; esac
        drover_line="${drover_line%%"$drover_mark"*}
${drover_line#*"$drover_mark"}"
      done
      command export "${drover_line?}"
    done
  } <"$DROVER_LOGIN" 2>/dev/null
}

# Sets drover_node to the first directory of the list $1 that has a node, if any does.
find_node() {
  drover_rest=$1:
  while [ -n "$drover_rest" ]; do
    drover_node=${drover_rest%%:*} drover_rest=${drover_rest#*:}
    case $drover_node in /*) [ -x "$drover_node/node" ] && return ;; esac
  done
  drover_node=
}

# Makes PATH the login's, then what it was, then $1, which is where the hub was checked to run.
add_login_path() {
  find_node "$1"
  drover_checked=$drover_node
  find_node "$drover_login_path"
  # The hub's Node, such as nvm's, goes just before another that the login has, which may be too old.
  if [ "$drover_checked" = "$drover_node" ]; then drover_checked=; fi
  drover_rest=$drover_login_path:$PATH:$1: drover_new=:
  while [ -n "$drover_rest" ]; do
    drover_name=${drover_rest%%:*} drover_rest=${drover_rest#*:}
    case $drover_name in /*) ;; *) continue ;; esac
    case $drover_new in *":$drover_name:"*) continue ;; esac
    if [ "$drover_name" = "$drover_node" ]; then drover_new=$drover_new${drover_checked:+$drover_checked:}; fi
    drover_new=$drover_new$drover_name:
  done
  drover_new=${drover_new#:}
  PATH=${drover_new%:}
}

# For Drover's service. $1 is Drover's directory, $2 the hub's binary and $3 the definition's PATH.
load_service_login() {
  DROVER_LOGIN=$1/login
  load_login "$2" service
  if [ "$PATH" = "$3" ]; then
    # The definition has the directories of the login as it was then.
    if read -r drover_rest <"$1/search-path"; then PATH=$drover_rest; fi
    add_login_path "$PATH"
  else
    drover_login_path=$PATH:$drover_login_path
    add_login_path ''
  fi
}
