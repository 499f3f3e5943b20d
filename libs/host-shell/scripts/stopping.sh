# Stopping a hub that no supervisor owns. HUB_PID and HUB_BIRTH are what the controller last saw.

# Asks a hub to stop, and insists after 10 s. Its sessions are other processes, and live on.
stop_hub() {
  born=$(birth_of "$1") || return 0
  kill -s TERM "$1"
  waited=0
  while [ "$(birth_of "$1")" = "$born" ]; do
    [ "$((waited += 1))" -eq 100 ] && kill -s KILL "$1"
    [ "$waited" -lt 150 ] || fail hub_launch_failed "pid $1 does not exit"
    sleep 0.1
  done
}

# False if that hub has gone. Ends the script if it is there and cannot be proved.
seen_hub_is_running() {
  [ -n "$HUB_PID" ] && [ "$(birth_of "$HUB_PID")" = "$HUB_BIRTH" ] || return 1
  objection=$(objection_to "$HUB_PID")
  [ -n "$objection" ] || return 0
  # A hub that is already stopping lets go of its lock first.
  sleep 1
  [ "$(birth_of "$HUB_PID")" = "$HUB_BIRTH" ] && fail hub_launch_failed "$objection"
  return 1
}

# Quotes each NUL-terminated word for sh, one to a line. A newline inside one stays \001 for now.
quoted_words() { tr '\0\n' '\n\001' | LC_ALL=C sed -e "s/'/'\\\\''/g" -e "s/.*/'&'/"; }

# Prints what a process was given by whoever started it. The rest comes anew from SSH and the profile.
own_variables() {
  tr '\0\n' '\n\001' <"/proc/$1/environ" | DROVER_LOGIN=$STATE/login LC_ALL=C awk '
    BEGIN { while ((getline line <ENVIRON["DROVER_LOGIN"]) > 0) from_login[line] }
    !/^[A-Za-z_][A-Za-z0-9_]*=/ { next }
    /^(SSH_[A-Z_]*|XDG_SESSION_[A-Z]*|BASH[A-Z_]*|SHELLOPTS|SHLVL|E?UID|PPID|(OLD)?PWD|DROVER_LOGIN|_)=/ { next }
    /^(PATH|HOME|XDG_(CONFIG|STATE)_HOME|EVENER_HUB_[A-Z_]*)=/ { print; next }
    { name = $0; sub(/=.*/, "", name) }
    name != "LC_ALL" && (name in ENVIRON) && $0 == name "=" ENVIRON[name] { next }
    !($0 in from_login)'
}

# Keeps a hub's environment, directory and options for the next one, and for any after a crash.
# They go through files, because a command line would show the hub's keys to every user.
remember_launch() (
  is_linux || exit 0
  umask 077
  {
    own_variables "$1" | LC_ALL=C sed -e "s/'/'\\\\''/g" -e "s/.*/export '&'/"
    printf 'cd %s 2>/dev/null\n' "$(printf '%s\0' "$(readlink "/proc/$1/cwd")" | quoted_words)"
  } | tr '\001' '\n' >"$STATE/environment.new"
  options=$(quoted_words <"/proc/$1/cmdline" | sed "1,/^'hub'\$/d" | tr '\n\001' ' \n')
  # Only if the hub was there to the end, or these are cut short.
  birth_of "$1" >/dev/null && mv -f "$STATE/environment.new" "$STATE/environment" || exit 0
  if [ -n "$CONFIG_PATH" ]; then rm -f "$STATE/options"; else printf 'set -- %s\n' "$options" >"$STATE/options"; fi
)
