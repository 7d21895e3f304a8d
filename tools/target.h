/* SPDX-License-Identifier: MIT */
/* Naming a service on the command line. */
#ifndef TOOLS_TARGET_H
#define TOOLS_TARGET_H

#include <stdint.h>

#include "settings.h"

enum {
	TARGET_OPTION_PID = SETTINGS_OPTION_END,
	TARGET_OPTION_CGROUP,
	TARGET_OPTION_UNIT,
	TARGET_OPTION_END	/* the first that a command may use */
};

#define TARGET_HELP								\
	"  --pid PID      a process and its descendants\n"			\
	"  --cgroup PATH  all that is or will be in a cgroup, or below it\n"	\
	"  --unit NAME    the cgroup of a running systemd unit\n"

struct target {
	int option;		/* that names it, or 0 */
	const char *argument;

	/* From target_find(), as the module takes them. */
	uint32_t kind;
	uint32_t pid;
	int cgroup;
	char name[PATH_MAX];	/* what to call it */
};

/* Applies what getopt_long() gave, or returns false if that is not one of the three. */
bool target_take(struct target *target, const char *command, int option, const char *argument);
/* A usage error if none was named. */
void target_require(const struct target *target, const char *command);
void target_find(struct target *target);

/* What an errno from the module means for a target. */
const char *target_explain(int error);

#endif
