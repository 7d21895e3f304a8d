// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cgroup.h"
#include "target.h"
#include "uapi/splitstack.h"
#include "util.h"

bool target_take(struct target *target, const char *command, int option, const char *argument)
{
	if (option < TARGET_OPTION_PID || option >= TARGET_OPTION_END)
		return false;
	if (target->option)
		die_usage("%s takes only one of --pid, --cgroup and --unit", command);
	target->option = option;
	target->argument = argument;
	return true;
}

void target_require(const struct target *target, const char *command)
{
	if (!target->option)
		die_usage("%s needs --pid, --cgroup or --unit; see 'splitstack %s --help'", command,
			  command);
}

void target_find(struct target *target)
{
	bool is_unit = target->option == TARGET_OPTION_UNIT;

	if (target->option == TARGET_OPTION_PID) {
		target->kind = SPLITSTACK_TARGET_PROCESS;
		target->pid = parse_number("--pid", target->argument, 1, INT_MAX);
		snprintf(target->name, sizeof(target->name), "process %u", target->pid);
		return;
	}
	target->kind = SPLITSTACK_TARGET_CGROUP;
	target->cgroup = (is_unit ? cgroup_open_unit : cgroup_open)(target->argument);
	snprintf(target->name, sizeof(target->name), "the %s '%s'", is_unit ? "unit" : "cgroup",
		 target->argument);
}

const char *target_explain(int error)
{
	switch (error) {
	case EPERM:
		return "another user's process, or a privileged one, needs CAP_NET_ADMIN";
	case ESRCH:
		return "there is no such process";
	default:
		return strerror(error);
	}
}
