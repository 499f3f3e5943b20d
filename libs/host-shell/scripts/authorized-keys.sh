# Changes the lines of one key in authorized_keys, and no others. ACTION is "add", "remove" or "look";
# OLD and NEW are each a key's type and base64. It needs no lock: adding only appends, and removing
# keeps a file that lacks the new key as it is, so a late or repeated run cannot lock Drover out.
# ACTION "withdraw" removes OLD with nothing in its place, when Drover leaves the account.
# OWN is Drover's last key, if OLD is an uploaded one.

# Sets OPTIONS to what precedes the key $2 on the line $1. Fails unless it is that line's own key,
# and not one that a comment or a quoted option mentions.
options_before() {
  case $1 in *"${2#* }"*) ;; *) return 1 ;; esac
  OPTIONS=$(printf '%s\n' "$1" | LC_ALL=C awk -v blob="${2#* }" '{
    sub(/^[ \t]+/, ""); sub(/\r$/, "")
    if (/^#/) exit 1
    if ($2 == blob) exit 0
    for (at = 1; at <= length($0); at++) {
      letter = substr($0, at, 1)
      if (letter == "\\" && substr($0, at + 1, 1) == "\"") at++
      else if (letter == "\"") quoted = !quoted
      else if (!quoted && (letter == " " || letter == "\t")) break
    }
    split(substr($0, at), rest, " ")
    if (rest[2] != blob) exit 1
    printf "%s ", substr($0, 1, at - 1)
  }')
}

# Prints the options of each line of the file $1 that has the key $2, followed by $3.
lines_for() {
  while IFS= read -r line || [ -n "$line" ]; do
    if options_before "$line" "$2"; then printf '%s%s\n' "$OPTIONS" "$3"; fi
  done <"$1"
}

has_key() { [ -n "$(lines_for "$1" "$2" found)" ]; }

add_key() {
  has_key "$1" "$NEW" && return
  # sshd takes the first line that fits, and other hosts may depend on what OWN allows here.
  added=$({
    [ -z "$OWN" ] || lines_for "$1" "$OWN" "$NEW drover"
    lines_for "$1" "$OLD" "$NEW drover"
  } | LC_ALL=C awk '!seen[$0]++')
  # A last line without its newline would run into the new one.
  gap=
  [ -z "$(tail -c 1 "$1")" ] || gap='\n'
  problem=$(printf '%b%s\n' "$gap" "$added" 2>&1 >>"$1") ||
    fail host_command_failed "cannot add to $1: $problem"
}

without_old_key() {
  while IFS= read -r line; do
    options_before "$line" "$OLD" || printf '%s\n' "$line" || return
  done <"$1"
  [ -z "$line" ] || options_before "$line" "$OLD" || printf '%s' "$line"
}

remove_key() {
  # A symlink stays one, and the copy has the mode of the file that it replaces.
  real=$1
  if [ -L "$1" ]; then real=$(readlink -f "$1") || fail host_command_failed "cannot follow $1"; fi
  draft=$real.drover-$MARK
  before=$(digest_of "$real")
  problem=$({ cp -p "$real" "$draft" && without_old_key "$real" >"$draft"; } 2>&1) &&
    problem='it changed meanwhile' && [ "$(digest_of "$real")" = "$before" ] &&
    problem=$(mv -f "$draft" "$real" 2>&1) && return
  rm -f "$draft"
  fail host_command_failed "cannot rewrite $1: $problem"
}

# Lines are bytes, in whatever encoding.
LC_ALL=C
report home "$HOME"
for keys in "$HOME/.ssh/authorized_keys" "$HOME/.ssh/authorized_keys2"; do
  if [ ! -r "$keys" ] || ! has_key "$keys" "$OLD"; then continue; fi
  report found "$keys"
  case $ACTION in
    add) add_key "$keys" ;;
    remove) if has_key "$keys" "$NEW"; then remove_key "$keys"; fi ;;
    withdraw) remove_key "$keys" ;;
  esac
done
