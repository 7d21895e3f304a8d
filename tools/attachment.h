/* SPDX-License-Identifier: MIT */
/* The module's attachments, by which it carries sessions that no library sees. */
#ifndef TOOLS_ATTACHMENT_H
#define TOOLS_ATTACHMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "uapi/splitstack.h"

struct attachment {
	struct splitstack_attachment is;
	struct splitstack_rule rules[2 * SPLITSTACK_RULES_MAX];
	char path[SPLITSTACK_PATH_MAX];
};

/* Adds the present settings to @request, which names a target, and makes it. 0 or an errno. */
int attachment_add(int device, struct splitstack_attachment *request);

/* Moves on from @a, which starts zeroed, to the next that has process @pid, or any if that is 0. */
bool attachment_next(int device, struct attachment *a, uint32_t pid);

#endif
