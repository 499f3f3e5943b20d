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

# Drover gives DROVER_LOGIN to each hub that it starts.
was_started_by_hand() {
  [ -n "$1" ] && [ -r "/proc/$1/environ" ] || return 1
  case $NEWLINE$(tr '\0\n' '\n\001' <"/proc/$1/environ") in *"${NEWLINE}DROVER_LOGIN="*) return 1 ;; esac
}

# Prints what a process was given by whoever started it. The rest comes anew from SSH and the profile.
own_variables() {
  tr '\0\n' '\n\001' <"/proc/$1/environ" | DROVER_LOGIN=$STATE/login DROVER_SEARCHED=$SEARCH_PATH LC_ALL=C awk '
    function know(path, parts, n) { for (n = split(path, parts, ":"); n > 0; n--) known[parts[n]] }
    function read_login(file, is_current, line) {
      while ((getline line <file) > 0) {
        from_login[line]
        if (line ~ /^PATH=/) know(substr(line, 6))
        if (is_current) in_profile[substr(line, 1, index(line, "=") - 1)]
      }
      return line != ""
    }
    BEGIN {
      know(ENVIRON["DROVER_SEARCHED"])
      has_new = read_login(ENVIRON["DROVER_LOGIN"] ".new", 1)
      read_login(ENVIRON["DROVER_LOGIN"], !has_new)
    }
    !/^[A-Za-z_][A-Za-z0-9_]*=/ { next }
    /^(SSH_[A-Z_]*|XDG_SESSION_[A-Z]*|BASH[A-Z_]*|SHELLOPTS|SHLVL|E?UID|PPID|(OLD)?PWD|DROVER_LOGIN|_)=/ { next }
    /^(HOME|XDG_(CONFIG|STATE)_HOME|EVENER_HUB_[A-Z_]*)=/ { print; next }
    /^PATH=/ {
      count = split(substr($0, 6), directories, ":")
      for (i = 1; i <= count; i++) if (directories[i] ~ /^\// && !(directories[i] in known)) own = own ":" directories[i]
      if (own != "") print "PATH=" substr(own, 2)
      next
    }
    { name = $0; sub(/=.*/, "", name) }
    name != "LC_ALL" && (name in ENVIRON) && $0 == name "=" ENVIRON[name] { next }
    !($0 in from_login) && !(name in in_profile)'
}

# Nothing tells a variable that was given by hand from one that the profile has since lost.
report_kept_variables() {
  [ -f "$STATE/environment" ] || return 0
  report kept_file "$STATE/environment"
  report kept_variables "$(DROVER_LOGIN=$STATE/login LC_ALL=C awk -F = '
    BEGIN { while ((getline <ENVIRON["DROVER_LOGIN"]) > 0) if ($1 != "PATH") in_profile[$1] }
    sub(/^export \047/, "") && /^[A-Za-z_][A-Za-z0-9_]*=/ && !($1 in in_profile) &&
      $1 !~ /^(HOME|(COLOR)?TERM(_.*)?|TMUX.*|LS_COLORS|LESS(OPEN|CLOSE)|MOTD_SHOWN)$/ { print $1 }' "$STATE/environment")"
}

# Keeps a hub's environment, directory and options for the next one, and for any after a crash.
# They go through files, because a command line would show the hub's keys to every user.
remember_launch() (
  is_linux || exit 0
  umask 077
  # A hub that Drover started has nothing of its own but what the file already holds.
  if [ -n "$BY_HAND" ]; then
    {
      own_variables "$1" | LC_ALL=C sed -e "s/'/'\\\\''/g" -e "s/.*/export '&'/"
      printf 'cd %s 2>/dev/null\n' "$(printf '%s\0' "$(readlink "/proc/$1/cwd")" | quoted_words)"
    } | tr '\001' '\n' >"$STATE/environment.new"
  fi
  options=$(quoted_words <"/proc/$1/cmdline" | sed "1,/^'hub'\$/d" | tr '\n\001' ' \n')
  # Only if the hub was there to the end, or these are cut short.
  birth_of "$1" >/dev/null || exit 0
  if [ -n "$BY_HAND" ]; then mv -f "$STATE/environment.new" "$STATE/environment"; fi
  if [ -n "$CONFIG_PATH" ]; then rm -f "$STATE/options"; else printf 'set -- %s\n' "$options" >"$STATE/options"; fi
)
