# Ends a deploy. Beside TARGET there remains one older release, and nothing staged.

lock_behind_fence
directory=${TARGET%/*}
if [ -n "$SUCCEEDED" ] && [ -f "$directory/.evener-replaced" ]; then
  mv -f "$directory/.evener-replaced" "$directory/.evener-previous"
fi
for staged in "$directory"/.evener-staged-*; do [ ! -e "$staged" ] || rm -f "$staged"; done
