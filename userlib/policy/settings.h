/* SPDX-License-Identifier: MIT */
/* The settings. One table serves the library's variables and the command's flags. */
#ifndef USERLIB_POLICY_SETTINGS_H
#define USERLIB_POLICY_SETTINGS_H

#include "policy/selection.h"

struct settings {
	bool eager;
	bool direct;
	bool shortcut;
	bool summary;		/* for the launcher alone */
	uint32_t spin_us;
	uint32_t ring;		/* bytes, or 0 */
	int outboard_cpu;	/* or -1 */
	struct selection only;
	struct selection except;
};

enum setting_id {
	SETTING_SUMMARY,
	SETTING_ONLY,
	SETTING_EXCEPT,
	SETTING_SPIN,
	SETTING_RING,
	SETTING_DIRECT,
	SETTING_SHORTCUT,
	SETTING_OUTBOARD,
	SETTING_EAGER,
	SETTING_COUNT
};

struct setting_type {
	const char *argument;	/* NULL for a switch, whose flags are --NAME and --no-NAME */
	const char *valid;	/* completes "... must be" */
	bool (*parse)(const char *text, void *value);
};

struct setting {
	const char *flag;
	const char *variable;
	const struct setting_type *type;
	void *value;		/* in @settings */
	const char *help;
};

extern struct settings settings;
extern const struct setting setting_table[SETTING_COUNT];
extern const struct setting_type setting_switch, setting_microseconds, setting_cpu, setting_sockets;

/* Reads the variables. A wrong one is reported and ignored, but a wrong list chooses no socket. */
void settings_init(void);

/* May this socket migrate by itself? It may change errno. */
bool settings_choose(int fd);

#endif
