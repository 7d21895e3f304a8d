/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_LS_TABLE_H
#define TOOLS_LS_TABLE_H

#include "sessions.h"

struct view {
	bool json;
	const struct sessions *before;	/* for rates, or NULL */
	double seconds;			/* since then */
};

void table_print(const struct sessions *sessions, const struct view *view);

#endif
