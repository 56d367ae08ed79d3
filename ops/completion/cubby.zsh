#compdef cubby cubbyctl cubbyd

local helper=${functions_source[_cubby]:h}/../../cubby/complete
local -a found
found=(${(f)"$($helper ${~words[1]} "${(@)words[2,CURRENT-1]}" "$PREFIX")"})
found=(${${found%$'\t'}/$'\t'/:})
_describe -t words ${words[1]:t} found || _files
