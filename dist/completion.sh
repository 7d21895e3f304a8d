# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Bash completion. The commands and their options come from the command's own help.

_splitstack_offer()
{
	mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

# Complete the program of "splitstack run", if the cursor is at or past its name.
_splitstack_program()
{
	local i

	for ((i = 2; i <= COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -* || ${COMP_WORDS[i]} == [=:] ||
		      ${COMP_WORDS[i - 1]} == [=:] ]] || _splitstack_takes_value "${COMP_WORDS[i - 1]}"
		then
			continue
		fi
		_command_offset "$i"
		return 0
	done
	return 1
}

_splitstack_takes_value()
{
	[[ $1 == --?* && $help =~ "$1 "[A-Z] ]]
}

_splitstack()
{
	local cur prev words cword help

	_init_completion -n : || return
	if [[ $cword == 1 || $prev == help ]]; then
		_splitstack_offer help --version "$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
		return
	fi
	help=$("$1" help "${words[1]}" 2>/dev/null) || return
	if [[ ${words[1]} == run ]] && _splitstack_program; then
		return
	elif [[ $prev == --pid ]]; then
		_pids
	elif _splitstack_takes_value "$prev"; then
		return
	elif [[ ${words[1]} == doctor && $cur != -* ]]; then
		mapfile -t COMPREPLY < <(compgen -c -- "$cur")
	else
		_splitstack_offer --help "$(grep -oE -- '--[a-z][a-z0-9-]*' <<<"$help")"
	fi
}

complete -F _splitstack splitstack
