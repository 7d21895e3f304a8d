// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. Every session and every mapping holds the module. */
#include <linux/module.h>

#include "compat.h"
#include "control/device.h"
#include "core/native.h"
#include "core/net.h"
#include "core/shrinker.h"
#include "core/table.h"
#include "core/work.h"
#include "outboard/outboard.h"
#include "path/device_hook.h"
#include "path/flow.h"
#include "shortcut/monitor.h"
#include "socket/untrapped.h"

struct workqueue_struct *ss_workqueue;

static int __init ss_init(void)
{
	int err;

	err = ss_kind_init();
	if (err)
		return err;
	ss_workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_HIGHPRI | WQ_PERCPU, 0);
	if (!ss_workqueue)
		return -ENOMEM;
	err = ss_session_init();
	if (err)
		goto destroy_workqueue;
	err = ss_slot_init();
	if (err)
		goto exit_session;
	err = ss_table_init();
	if (err)
		goto exit_slot;
	err = ss_flow_init();
	if (err)
		goto exit_table;
	err = ss_net_init();
	if (err)
		goto exit_flow;
	err = ss_port_init();
	if (err)
		goto exit_net;
	err = ss_patrol_init();
	if (err)
		goto exit_port;
	err = ss_shrinker_init();
	if (err)
		goto exit_patrol;
	err = ss_device_init();
	if (err)
		goto exit_shrinker;
	return 0;

exit_shrinker:
	ss_shrinker_exit();
exit_patrol:
	ss_patrol_exit();
exit_port:
	ss_port_exit();
exit_net:
	ss_net_exit();
exit_flow:
	ss_flow_exit();
exit_table:
	ss_table_exit();
exit_slot:
	ss_slot_exit();
exit_session:
	ss_session_exit();
destroy_workqueue:
	destroy_workqueue(ss_workqueue);
	return err;
}

static void __exit ss_exit(void)
{
	int stage;

	ss_device_exit();
	ss_shrinker_exit();
	ss_stray_exit();
	ss_outboard_exit();
	ss_patrol_exit();
	ss_port_exit();
	ss_net_exit();
	/* Whoever dropped the last reference did so from our own text. */
	synchronize_rcu_tasks();
	/* A shortcut is freed by work and by RCU in turn, and only then are its slots. */
	for (stage = 0; stage < 2; stage++) {
		flush_workqueue(ss_workqueue);
		rcu_barrier();
	}
	destroy_workqueue(ss_workqueue);
	ss_flow_exit();
	ss_table_exit();
	ss_slot_exit();
	ss_session_exit();
}

module_init(ss_init);
module_exit(ss_exit);
MODULE_DESCRIPTION("Lends established TCP and UDP sessions to user space");
MODULE_LICENSE("GPL");
MODULE_VERSION("0.1.0");
