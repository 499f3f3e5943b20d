# Gives a hub that is about to start what login.sh saved in DROVER_LOGIN. It uses only builtins, so
# no value is on a command line. The bundled hub's login-environment.ts keeps to the same rules.

# With an argument, what a service was configured to have stays.
load_login() {
  [ -r "$DROVER_LOGIN" ] || return 0
  export DROVER_LOGIN
  drover_mark=$(printf '\001')
  {
    read -r drover_line
    case $1:$(umask) in :* | *:*022 | *:*002) umask "$drover_line" ;; esac
    while IFS= read -r drover_line; do
      drover_name=${drover_line%%=*}
      case $drover_name in
        PATH) drover_login_path=${drover_line#*=}: && continue ;;
        # These say where the hub is, and an SSH command has to find it without them.
        XDG_CONFIG_HOME | XDG_STATE_HOME | EVENER_HUB_*) continue ;;
        # A service manager has defaults for these.
        LANG | LANGUAGE | LC_* | SHELL | SSH_AUTH_SOCK | TMPDIR | XDG_DATA_DIRS) ;;
        *) [ -z "$1" ] || eval "[ -z \"\${$drover_name+set}\" ]" || continue ;;
      esac
      while :; do
        case $drover_line in *"$drover_mark"*) ;; *) break ;; esac
        drover_line="${drover_line%%"$drover_mark"*}
${drover_line#*"$drover_mark"}"
      done
      command export "${drover_line?}"
    done
  } <"$DROVER_LOGIN" 2>/dev/null
}

# Puts first the directories that the profile has gained since the host was searched.
add_login_path() {
  drover_new=
  while [ -n "$drover_login_path" ]; do
    drover_name=${drover_login_path%%:*} drover_login_path=${drover_login_path#*:}
    case :$drover_new$PATH: in *":$drover_name:"*) continue ;; esac
    case $drover_name in /*) drover_new=$drover_new$drover_name: ;; esac
  done
  PATH=$drover_new$PATH
}
