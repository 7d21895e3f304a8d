// SPDX-License-Identifier: GPL-2.0
/*
 * No packet tests the path of a shortcut, and the kernel announces few of the changes
 * that matter. So each path is judged again at every tick, and whenever a netlink
 * socket closes: a command such as nft, tc or ip has then taken effect before it exits.
 */
#include <linux/module.h>
#include <linux/netlink.h>

#include "shortcut/lane.h"

/* The shortcuts that share a path. It holds the devices, and is never empty. */
struct ss_monitored {
	struct list_head node;		/* alone once its shortcuts have been cut */
	struct list_head shortcuts;
};

/* Each adds to every tick. */
static unsigned int ss_paths_max = 256;
module_param_named(shortcut_paths, ss_paths_max, uint, 0644);
MODULE_PARM_DESC(shortcut_paths, "Most different paths that may have shortcuts; 0 allows none");

static LIST_HEAD(ss_monitored_paths);
static DEFINE_SPINLOCK(ss_monitor_lock);

static struct ss_shortcut *ss_monitor_first(const struct ss_monitored *monitored)
{
	return list_first_entry(&monitored->shortcuts, struct ss_shortcut, node);
}

static void ss_monitor_visit(struct ss_monitored *monitored)
{
	struct ss_shortcut *shortcut = ss_monitor_first(monitored);
	enum splitstack_pairing why = ss_path_judge(&shortcut->path, shortcut->lanes[0].sk,
						    shortcut->lanes[1].sk);

	if (!why)
		return;
	list_del_init(&monitored->node);
	list_for_each_entry(shortcut, &monitored->shortcuts, node)
		ss_shortcut_cut(shortcut, why);
}

/* Returns whether any path is left. */
static bool ss_monitor_walk(void)
{
	struct ss_monitored *monitored, *next;
	bool any;

	rcu_read_lock();
	spin_lock_bh(&ss_monitor_lock);
	list_for_each_entry_safe(monitored, next, &ss_monitored_paths, node)
		ss_monitor_visit(monitored);
	any = !list_empty(&ss_monitored_paths);
	spin_unlock_bh(&ss_monitor_lock);
	rcu_read_unlock();
	return any;
}

/* A timer for the present jiffy fires at the next tick. */
static void ss_monitor_tick(struct timer_list *timer)
{
	if (ss_monitor_walk())
		timer_reduce(timer, jiffies);
}

static DEFINE_TIMER(ss_monitor_timer, ss_monitor_tick);

static int ss_monitor_event(struct notifier_block *block, unsigned long event, void *info)
{
	const struct netlink_notify *closed = info;

	if (event == NETLINK_URELEASE && !list_empty(&ss_monitored_paths) &&
	    (closed->protocol == NETLINK_ROUTE || closed->protocol == NETLINK_NETFILTER ||
	     closed->protocol == NETLINK_XFRM))
		ss_monitor_walk();
	return NOTIFY_DONE;
}

static struct notifier_block ss_monitor_notifier = { .notifier_call = ss_monitor_event };

static struct ss_monitored *ss_monitor_find(const struct ss_path *path)
{
	unsigned int count = 0;
	struct ss_monitored *monitored;

	if (!READ_ONCE(ss_paths_max))
		return NULL;
	list_for_each_entry(monitored, &ss_monitored_paths, node) {
		if (!memcmp(&ss_monitor_first(monitored)->path, path, sizeof(*path)))
			return monitored;
		count++;
	}
	if (count >= READ_ONCE(ss_paths_max))
		return NULL;
	monitored = kmalloc(sizeof(*monitored), GFP_ATOMIC | __GFP_NOWARN);
	if (!monitored)
		return NULL;
	INIT_LIST_HEAD(&monitored->shortcuts);
	list_add(&monitored->node, &ss_monitored_paths);
	ss_path_hold(path);
	return monitored;
}

bool ss_monitor_add(struct ss_shortcut *shortcut)
{
	spin_lock_bh(&ss_monitor_lock);
	shortcut->monitored = ss_monitor_find(&shortcut->path);
	if (shortcut->monitored) {
		list_add(&shortcut->node, &shortcut->monitored->shortcuts);
		timer_reduce(&ss_monitor_timer, jiffies);
	}
	spin_unlock_bh(&ss_monitor_lock);
	return shortcut->monitored;
}

void ss_monitor_remove(struct ss_shortcut *shortcut)
{
	struct ss_monitored *monitored = shortcut->monitored;

	spin_lock_bh(&ss_monitor_lock);
	list_del(&shortcut->node);
	if (list_empty(&monitored->shortcuts)) {
		list_del(&monitored->node);
		ss_path_put(&shortcut->path);
		kfree(monitored);
	}
	spin_unlock_bh(&ss_monitor_lock);
}

int ss_monitor_init(void)
{
	return netlink_register_notifier(&ss_monitor_notifier);
}

/* Shortcuts may still be waiting to be freed, but none is added. */
void ss_monitor_exit(void)
{
	netlink_unregister_notifier(&ss_monitor_notifier);
	timer_delete_sync(&ss_monitor_timer);
}
