// Each script hands the words typed so far to `drover __complete`, so none goes stale with an
// upgrade. Where that offers nothing, the shell completes a file's name.
export const SCRIPTS = {
  bash: `_drover() {
  local line
  COMPREPLY=()
  while IFS= read -r line; do
    COMPREPLY+=("\${line%%$'\\t'*}")
  done < <(drover __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _drover drover`,

  zsh: `_drover() {
  local -a found
  found=(\${(f)"$(drover __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  found=("\${(@)found/$'\\t'/:}")
  if (( $#found )); then _describe drover found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
compdef _drover drover`,

  fish: `function __drover_complete
    set -l earlier (commandline -opc)
    set -e earlier[1]
    set -l current (commandline -ct)
    set -l found (drover __complete -- $earlier "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c drover -f -a '(__drover_complete)'`,
} as const;
