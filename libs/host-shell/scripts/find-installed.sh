# Finds the binaries that Drover installed, which need not be where the host's entry says.

is_drovers() { [ -f "$1" ] && grep -qsx "$(digest_of "$1")" "$STATE/installed"; }

only_drovers() {
  while IFS= read -r path; do
    path=$(resolve "$path")
    if is_drovers "$path"; then printf '%s\n' "$path"; fi
  done
}

# The file that the running hub was started from, as a binary or as a script.
running_files() {
  [ -n "$HUB_PID" ] && is_linux || return 0
  readlink "/proc/$HUB_PID/exe"
  tr '\0' '\n' <"/proc/$HUB_PID/cmdline" | sed -n '1,2{/^\//p;}'
}

KNOWN_PATHS=$(printf '%s\n' "$TARGET" && cat "$STATE/targets" 2>/dev/null)
installed=$(printf '%s\n' "$KNOWN_PATHS" | only_drovers)
# A copy elsewhere may be the user's own, so it counts only if Drover's is not where it was put.
# Earlier releases did not note where that was.
if [ -z "$installed" ] && [ ! -e "$STATE/uninstalling" ] &&
  { [ ! -f "$TARGET" ] || [ ! -f "$STATE/targets" ]; }; then
  installed=$({
    running_files 2>/dev/null
    printf '%s\n' "$HOME/.local/bin:$SEARCH_PATH" | tr ':' '\n' | sed 's|$|/evener|'
  } | only_drovers | head -n 1)
fi
