// SPDX-License-Identifier: GPL-2.0
/*
 * Putting the ingress hook on devices. A device gets it with the first
 * packet that could have taken the direct path, so no other pays for it.
 */
#include <linux/rtnetlink.h>

#include "path/ingress.h"

struct ss_device_hook {
	struct nf_hook_ops ops;
	struct list_head link;
	struct rcu_head rcu;
};

static LIST_HEAD(ss_device_hooks);		/* under RTNL */
static struct net_device *ss_requested;	/* held; any other has to ask again */

static struct ss_device_hook *ss_device_hook_find(const struct net_device *dev)
{
	struct ss_device_hook *hook;

	list_for_each_entry(hook, &ss_device_hooks, link)
		if (hook->ops.dev == dev)
			return hook;
	return NULL;
}

static void ss_device_hook_add(struct net_device *dev)
{
	struct ss_device_hook *hook = kzalloc(sizeof(*hook), GFP_KERNEL);

	if (!hook)
		return;
	hook->ops = (struct nf_hook_ops) {
		.hook = ss_ingress,
		.dev = dev,
		.pf = NFPROTO_NETDEV,
		.hooknum = NF_NETDEV_INGRESS,
		.priority = INT_MAX,
	};
	if (nf_register_net_hook(dev_net(dev), &hook->ops))
		kfree(hook);
	else
		list_add(&hook->link, &ss_device_hooks);
}

static void ss_device_hook_register(struct work_struct *work)
{
	struct net_device *dev = READ_ONCE(ss_requested);

	rtnl_lock();
	if (dev->reg_state == NETREG_REGISTERED && !ss_device_hook_find(dev))
		ss_device_hook_add(dev);
	rtnl_unlock();
	WRITE_ONCE(ss_requested, NULL);
	dev_put(dev);
}

static DECLARE_WORK(ss_device_hook_work, ss_device_hook_register);

/* Under RCU. */
void ss_device_hook_request(struct net_device *dev)
{
	if (!IS_ENABLED(CONFIG_NETFILTER_INGRESS) || READ_ONCE(ss_requested))
		return;
	dev_hold(dev);
	if (cmpxchg(&ss_requested, NULL, dev))
		dev_put(dev);
	else
		queue_work(system_long_wq, &ss_device_hook_work);
}

/* A device that changes namespaces is unregistered too, and so is each when the module goes. */
static int ss_device_hook_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ss_device_hook *hook = event == NETDEV_UNREGISTER ? ss_device_hook_find(dev) : NULL;

	if (hook) {
		nf_unregister_net_hook(dev_net(dev), &hook->ops);
		list_del(&hook->link);
		kfree_rcu(hook, rcu);
	}
	return NOTIFY_DONE;
}

static struct notifier_block ss_device_hook_notifier = { .notifier_call = ss_device_hook_event };

int ss_ingress_init(void)
{
	ss_flow_secret = get_random_u64() | 1;
	return register_netdevice_notifier(&ss_device_hook_notifier);
}

/* No session is left, but a packet may still be with the last. */
void ss_ingress_exit(void)
{
	synchronize_net();
	flush_work(&ss_device_hook_work);
	unregister_netdevice_notifier(&ss_device_hook_notifier);
}
