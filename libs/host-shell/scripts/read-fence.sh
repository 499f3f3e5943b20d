report fence "$(head -c 1024 "$STATE/fence" 2>/dev/null)"
