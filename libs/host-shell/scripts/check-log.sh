# Reports why there is no log to read, if there is none.

if ! file=$(log_file); then
  [ -n "$(read_log 1 2>/dev/null)" ] || report empty_journal yes
elif [ "$file" = "$STATE/hub.log" ] && output=$(hub_output 2) && [ ! -f "$output" ]; then
  report elsewhere "$output"
elif [ ! -r "$file" ]; then
  report missing "$file"
fi
