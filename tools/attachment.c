// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "attachment.h"
#include "settings.h"
#include "util.h"

_Static_assert(SELECTION_RULES == SPLITSTACK_RULES_MAX, "a selection fits an attachment");

static struct splitstack_rule *attachment_put_rules(struct splitstack_rule *to,
						    const struct selection *selection)
{
	for (size_t i = 0; i < selection->count; i++, to++) {
		const struct selection_rule *rule = &selection->rules[i];

		memcpy(to->address, &rule->address, sizeof(to->address));
		to->prefix = rule->prefix;
		to->first_port = rule->first_port;
		to->last_port = rule->last_port;
	}
	return to;
}

int attachment_add(int device, struct splitstack_attachment *request)
{
	static struct splitstack_rule rules[2 * SPLITSTACK_RULES_MAX];

	attachment_put_rules(attachment_put_rules(rules, &settings.only), &settings.except);
	request->rules = (uintptr_t)rules;
	request->only = settings.only.count;
	request->except = settings.except.count;
	request->spin_us = settings.spin_us;
	request->flags = (settings.direct ? 0 : SPLITSTACK_MIGRATE_INDIRECT) |
			 (settings.shortcut ? SPLITSTACK_MIGRATE_SHORTCUT : 0) |
			 (settings.eager ? SPLITSTACK_ATTACHMENT_EAGER : 0);
	return ioctl(device, SPLITSTACK_IOC_ATTACHMENT_ADD, request) ? errno : 0;
}

bool attachment_next(int device, struct attachment *a, uint32_t pid)
{
	a->is.pid = pid;
	a->is.rules = (uintptr_t)a->rules;
	a->is.path = (uintptr_t)a->path;
	if (!ioctl(device, SPLITSTACK_IOC_ATTACHMENT_NEXT, &a->is))
		return true;
	if (errno != ENOENT && errno != ENOTTY)
		die("cannot list the attachments: %m");
	return false;
}
