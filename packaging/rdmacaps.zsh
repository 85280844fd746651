#compdef rdmacaps
# SPDX-License-Identifier: MIT
# Completion of rdmacaps for zsh. The program itself says what can follow.

local -a found=(${(f)"$(${~words[1]} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
local before=$compstate[nmatches]

compadd -S '' -- ${(M)found:#*[.=]}
compadd -- ${found:#(:*|*[.=])}
if (( $found[(Ie):commands] )); then
	_command_names -e
elif (( $found[(Ie):files] )); then
	compset -P '--[a-z]#='
	_files
fi
(( $compstate[nmatches] > before ))
