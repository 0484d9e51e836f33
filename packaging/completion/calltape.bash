# Completion for calltape. Commands, options and their choices come from --help, so they are never out of date.
# shellcheck shell=bash disable=SC2154,SC2207

_calltape() {
  local cur prev words cword split
  _init_completion -s || return
  local tool=${words[0]/#\~/$HOME}
  if ((cword == 1)); then
    COMPREPLY=($(compgen -W "--help --version $("$tool" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')" -- "$cur"))
    return
  fi

  local command=${words[1]} options index
  options=$("$tool" "$command" --help 2>/dev/null | grep '^  -')
  # The line of an option that takes a value, as in `  -s,--sort KEY   Sort by: total (default), self`.
  _calltape_line_of() { grep -E -- "^  (-[a-z], ?)?$1(,--[a-z-]+)? [A-Z]" <<<"$options" 2>/dev/null; }

  if [[ $command == @(cc|flags|record) ]]; then
    for ((index = 2; index <= COMP_CWORD; ++index)); do
      if [[ ${COMP_WORDS[index]} == -- ]] && ((index < COMP_CWORD)); then
        _command_offset $((index + 1))
        return
      elif [[ ${COMP_WORDS[index]} != -* ]]; then
        _command_offset "$index"
        return
      elif _calltape_line_of "${COMP_WORDS[index]}" >/dev/null; then
        [[ ${COMP_WORDS[++index]-} == = ]] && ((++index))
      fi
    done
  fi

  local line
  if [[ $prev == -* ]] && line=$(_calltape_line_of "$prev"); then
    line=${line// (default)/}
    if [[ $line =~ [:\ ]\ ([a-z0-9]+(,\ [a-z0-9]+){2,})($|\ \() ]]; then
      COMPREPLY=($(compgen -W "${BASH_REMATCH[1]//,/}" -- "$cur"))
    elif [[ $line =~ \ (DIR|FOLDER) ]]; then
      _filedir -d
    elif [[ $line =~ \ (FILE|OUT) ]]; then
      _filedir
    fi
  elif [[ $cur == -* ]] && ! $split; then
    COMPREPLY=($(compgen -W "$(sed -E 's/^  (-[a-z], ?)?(--[a-z-]+).*/\2/' <<<"$options")" -- "$cur"))
  elif [[ $command == @(on|off) ]]; then
    _pids
  elif [[ $command == snapshot ]]; then
    _pids
    _filedir
  else
    _filedir tape
  fi
}
complete -F _calltape calltape
