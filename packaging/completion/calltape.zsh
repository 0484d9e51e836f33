#compdef calltape
# Commands, options and their choices come from --help, so they are never out of date.

local tool=${~words[1]} line names value
local -a specs match mbegin mend
if ((CURRENT == 2)); then
  specs=(${(f)"$($tool --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  *\(.*\)/\1:\2/p')"})
  _describe command specs
  return
fi

for line in ${(f)"$($tool $words[2] --help 2>/dev/null)"}; do
  [[ ${line// \(default\)/} =~ '^  (-[-a-z]+(, ?--[-a-z]+)?)( [A-Z][^ ]*[A-Z>]| N)? +(.*)' ]] || continue
  names=${match[1]// /} value=${match[3]# } line=$match[4]
  if [[ $value == (DIR|FOLDER) ]]; then
    value=':folder:_files -/'
  elif [[ $value == (FILE|OUT) ]]; then
    value=':file:_files'
  elif [[ -n $value && $line =~ '(^|: )([a-z0-9]+(, [a-z0-9]+){2,})($| \()' ]]; then
    value=":choice:(${match[2]//,/})"
  elif [[ -n $value ]]; then
    value=':value: '
  fi
  specs+=(\*${^${(s:,:)names}}"[${line//[][]/}]$value")
done

case $words[2] in
  cc | flags | record) specs=(-S -A '-*' $specs '*::command:_normal') ;;
  on | off) specs+=('*:process:_pids') ;;
  snapshot) specs+=('*:process or file:{_pids; _files}') ;;
  *) specs+=('*:tape:_files -g "*.tape(-.)"') ;;
esac
shift words
((--CURRENT))
_arguments $specs
