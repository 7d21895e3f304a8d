// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. Every session and every mapping holds the module. */
#include <linux/module.h>

#include "parts.h"
#include "path/ingress.h"
#include "path/trust.h"
#include "socket/socket.h"

#define SS_PART(start, stop)	(&(struct ss_part) { .init = (start), .exit = (stop) })

/* They start in this order, and stop in the reverse. */
struct ss_part *const ss_parts[] = {
	SS_PART(ss_core_init, ss_core_exit),
	SS_PART(ss_net_init, ss_net_exit),
	SS_PART(ss_shrinker_init, ss_shrinker_exit),
	SS_PART(ss_ingress_init, ss_ingress_exit),
	&ss_trust_part,
	SS_PART(ss_trap_init, NULL),
	&ss_untrapped_part,
#ifdef SS_WITH_event
	&ss_batch_part,
	&ss_spin_part,
	&ss_wakeup_log_part,
#endif
#ifdef SS_WITH_shortcut
	&ss_shortcut_part,
#endif
#ifdef SS_WITH_outboard
	&ss_outboard_part,
#endif
	&ss_summary_part,
	&ss_migrate_part,
	&ss_admin_part,
#ifdef SS_WITH_attach
	&ss_attached_part,
	&ss_attach_part,
#endif
	&ss_device_part,
	NULL
};

static void ss_stop(int started)
{
	while (started--)
		if (ss_parts[started]->exit)
			ss_parts[started]->exit();
}

static int __init ss_init(void)
{
	int i, err;

	for (i = 0; ss_parts[i]; i++) {
		err = ss_parts[i]->init ? ss_parts[i]->init() : 0;
		if (err) {
			ss_stop(i);
			return err;
		}
	}
	return 0;
}

static void __exit ss_exit(void)
{
	ss_stop(ARRAY_SIZE(ss_parts) - 1);
}

module_init(ss_init);
module_exit(ss_exit);
MODULE_DESCRIPTION("Lends established TCP and UDP sessions to user space");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.1.0");
