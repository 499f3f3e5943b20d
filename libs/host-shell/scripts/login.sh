# Reading what the user's login profile sets. Values go only through owner-only files on the host.
# $STATE/login has the umask and then one NAME=VALUE to a line, with \001 for a newline.

# shellcheck disable=SC2016
LIST_VARIABLES='BEGIN {
  ENVIRON["LC_ALL"] = ENVIRON["DROVER_LOGIN_LOCALE"]
  if (ENVIRON["LC_ALL"] == "") delete ENVIRON["LC_ALL"]
  for (name in ENVIRON) {
    if (name !~ /^[A-Za-z_][A-Za-z0-9_]*$/) continue
    if (name ~ /^(DROVER_LOGIN.*|SSH_(CONNECTION|CLIENT|TTY|ORIGINAL_COMMAND|USER_AUTH)|XDG_SESSION_.*)$/) continue
    if (name ~ /^(AWK(LIB)?PATH|BASHOPTS|SHELLOPTS|SHLVL|E?UID|PPID|(OLD)?PWD|HOME|IFS|OPTIND|_)$/) continue
    value = ENVIRON[name]
    gsub(/\n/, "\001", value)
    print name "=" value
  }
}'

# One line, which sh, fish and tcsh read alike.
# shellcheck disable=SC2016
SAVE_LOGIN='exec /bin/sh -c "$DROVER_LOGIN_SAVE"'

# Writes $STATE/login.new, or reports that the login never got as far as a command.
# shellcheck disable=SC2016,SC2089,SC2090
read_login() (
  export DROVER_LOGIN_FILE="$STATE/login.new" DROVER_LOGIN_LIST="$LIST_VARIABLES"
  DROVER_LOGIN_AWK=$(command -v awk)
  DROVER_LOGIN_SAVE='{ umask && DROVER_LOGIN_LOCALE=$LC_ALL LC_ALL=C "$DROVER_LOGIN_AWK" "$DROVER_LOGIN_LIST"; } >"$DROVER_LOGIN_FILE" || : >"$DROVER_LOGIN_FILE"'
  export DROVER_LOGIN_AWK DROVER_LOGIN_SAVE
  (umask 077 && : >"$DROVER_LOGIN_FILE") || exit 0
  # A profile may print its secrets, as under set -x.
  {
    echo "$SAVE_LOGIN" | briefly "${SHELL:-sh}" -l
    # A profile that reads its input has swallowed the command. One that hung gets no second try.
    [ $? -gt 128 ] || [ -s "$DROVER_LOGIN_FILE" ] || briefly "${SHELL:-sh}" -l -c "$SAVE_LOGIN" </dev/null
  } >/dev/null 2>&1
  [ -s "$DROVER_LOGIN_FILE" ] || { rm -f "$DROVER_LOGIN_FILE" && report no_login "${SHELL:-sh}"; }
)

use_new_login() {
  if [ -s "$STATE/login.new" ]; then mv -f "$STATE/login.new" "$STATE/login"; fi
}
