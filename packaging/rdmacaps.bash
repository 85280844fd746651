# SPDX-License-Identifier: MIT
# Completion of rdmacaps for bash. The program itself says what can follow.
# shellcheck shell=bash

_rdmacaps() {
	local line=${COMP_LINE:0:COMP_POINT} words word
	# COMP_WORDS is also cut at = and :, and so is $2, which is all that gets replaced.
	read -ra words <<<"$line"
	[[ $line == *[[:space:]] ]] && words+=("")
	COMPREPLY=()
	while IFS= read -r word; do
		case $word in
		:files)
			compopt -o filenames
			mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2") ;;
		:commands)
			compopt -o filenames
			mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
		*) COMPREPLY+=("${word:${#words[-1]}-${#2}}") ;;
		esac
	done < <("${1/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
	[[ ${COMPREPLY[0]-} != *[.=] ]] || compopt -o nospace
}

complete -F _rdmacaps rdmacaps
