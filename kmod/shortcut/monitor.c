// SPDX-License-Identifier: GPL-2.0
/*
 * No packet tests the path of a shortcut, and the kernel announces few of the changes
 * that matter. So each path is judged again at every tick, and whenever a netlink
 * socket closes: a command such as nft, tc or ip has then taken effect before it exits.
 */
#include <linux/module.h>
#include <linux/netlink.h>

#include "shortcut/monitor.h"

/* The shortcuts that share a path. It holds the devices, and is never empty. */
struct ss_beat {
	struct list_head node;		/* alone once its shortcuts have been cut */
	struct list_head shortcuts;
};

/* Each adds to every tick. */
static unsigned int ss_paths_max = 256;
module_param_named(shortcut_paths, ss_paths_max, uint, 0644);
MODULE_PARM_DESC(shortcut_paths, "Most different paths that may have shortcuts; 0 allows none");

static LIST_HEAD(ss_beats);
static DEFINE_SPINLOCK(ss_patrol_lock);

static struct ss_shortcut *ss_patrol_first(const struct ss_beat *beat)
{
	return list_first_entry(&beat->shortcuts, struct ss_shortcut, node);
}

static void ss_patrol_visit(struct ss_beat *beat)
{
	struct ss_shortcut *shortcut = ss_patrol_first(beat);
	enum splitstack_pairing why = ss_path_judge(&shortcut->path, shortcut->lanes[0].sk,
						    shortcut->lanes[1].sk);

	if (!why)
		return;
	list_del_init(&beat->node);
	list_for_each_entry(shortcut, &beat->shortcuts, node)
		ss_shortcut_cut(shortcut, why);
}

/* Returns whether any path is left. */
static bool ss_patrol_walk(void)
{
	struct ss_beat *beat, *next;
	bool any;

	rcu_read_lock();
	spin_lock_bh(&ss_patrol_lock);
	list_for_each_entry_safe(beat, next, &ss_beats, node)
		ss_patrol_visit(beat);
	any = !list_empty(&ss_beats);
	spin_unlock_bh(&ss_patrol_lock);
	rcu_read_unlock();
	return any;
}

/* A timer for the present jiffy fires at the next tick. */
static void ss_patrol_tick(struct timer_list *timer)
{
	if (ss_patrol_walk())
		timer_reduce(timer, jiffies);
}

static DEFINE_TIMER(ss_patrol_timer, ss_patrol_tick);

static int ss_patrol_event(struct notifier_block *block, unsigned long event, void *info)
{
	const struct netlink_notify *closed = info;

	if (event == NETLINK_URELEASE && !list_empty(&ss_beats) &&
	    (closed->protocol == NETLINK_ROUTE || closed->protocol == NETLINK_NETFILTER ||
	     closed->protocol == NETLINK_XFRM))
		ss_patrol_walk();
	return NOTIFY_DONE;
}

static struct notifier_block ss_patrol_notifier = { .notifier_call = ss_patrol_event };

static struct ss_beat *ss_patrol_find(const struct ss_path *path)
{
	unsigned int count = 0;
	struct ss_beat *beat;

	if (!READ_ONCE(ss_paths_max))
		return NULL;
	list_for_each_entry(beat, &ss_beats, node) {
		if (!memcmp(&ss_patrol_first(beat)->path, path, sizeof(*path)))
			return beat;
		count++;
	}
	if (count >= READ_ONCE(ss_paths_max))
		return NULL;
	beat = kmalloc(sizeof(*beat), GFP_ATOMIC | __GFP_NOWARN);
	if (!beat)
		return NULL;
	INIT_LIST_HEAD(&beat->shortcuts);
	list_add(&beat->node, &ss_beats);
	ss_path_hold(path);
	return beat;
}

bool ss_patrol_add(struct ss_shortcut *shortcut)
{
	spin_lock_bh(&ss_patrol_lock);
	shortcut->beat = ss_patrol_find(&shortcut->path);
	if (shortcut->beat) {
		list_add(&shortcut->node, &shortcut->beat->shortcuts);
		timer_reduce(&ss_patrol_timer, jiffies);
	}
	spin_unlock_bh(&ss_patrol_lock);
	return shortcut->beat;
}

void ss_patrol_remove(struct ss_shortcut *shortcut)
{
	struct ss_beat *beat = shortcut->beat;

	spin_lock_bh(&ss_patrol_lock);
	list_del(&shortcut->node);
	if (list_empty(&beat->shortcuts)) {
		list_del(&beat->node);
		ss_path_put(&shortcut->path);
		kfree(beat);
	}
	spin_unlock_bh(&ss_patrol_lock);
}

int __init ss_patrol_init(void)
{
	return netlink_register_notifier(&ss_patrol_notifier);
}

/* Shortcuts may still be waiting to be freed, but none is added. */
void ss_patrol_exit(void)
{
	netlink_unregister_notifier(&ss_patrol_notifier);
	timer_delete_sync(&ss_patrol_timer);
}
