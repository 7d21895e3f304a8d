// SPDX-License-Identifier: GPL-2.0
/*
 * Ports: the devices that have the ingress hook. A device gets it with the first
 * packet that could have taken the direct path, so no other pays for it.
 */
#include <linux/rtnetlink.h>

#include "path/device_hook.h"
#include "path/ingress.h"

struct ss_port {
	struct nf_hook_ops hook;
	struct list_head link;
	struct rcu_head rcu;
};

static LIST_HEAD(ss_ports);		/* under RTNL */
static struct net_device *ss_invited;	/* held; any other has to ask again */

static struct ss_port *ss_port_find(const struct net_device *dev)
{
	struct ss_port *port;

	list_for_each_entry(port, &ss_ports, link)
		if (port->hook.dev == dev)
			return port;
	return NULL;
}

static void ss_port_add(struct net_device *dev)
{
	struct ss_port *port = kzalloc(sizeof(*port), GFP_KERNEL);

	if (!port)
		return;
	port->hook = (struct nf_hook_ops) {
		.hook = ss_ingress,
		.dev = dev,
		.pf = NFPROTO_NETDEV,
		.hooknum = NF_NETDEV_INGRESS,
		.priority = INT_MAX,
	};
	if (nf_register_net_hook(dev_net(dev), &port->hook))
		kfree(port);
	else
		list_add(&port->link, &ss_ports);
}

static void ss_port_admit(struct work_struct *work)
{
	struct net_device *dev = READ_ONCE(ss_invited);

	rtnl_lock();
	if (dev->reg_state == NETREG_REGISTERED && !ss_port_find(dev))
		ss_port_add(dev);
	rtnl_unlock();
	WRITE_ONCE(ss_invited, NULL);
	dev_put(dev);
}

static DECLARE_WORK(ss_port_work, ss_port_admit);

/* Under RCU. */
void ss_port_invite(struct net_device *dev)
{
	if (!IS_ENABLED(CONFIG_NETFILTER_INGRESS) || READ_ONCE(ss_invited))
		return;
	dev_hold(dev);
	if (cmpxchg(&ss_invited, NULL, dev))
		dev_put(dev);
	else
		queue_work(system_long_wq, &ss_port_work);
}

/* A device that changes namespaces is unregistered too, and so is each when the module goes. */
static int ss_port_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *dev = netdev_notifier_info_to_dev(info);
	struct ss_port *port = event == NETDEV_UNREGISTER ? ss_port_find(dev) : NULL;

	if (port) {
		nf_unregister_net_hook(dev_net(dev), &port->hook);
		list_del(&port->link);
		kfree_rcu(port, rcu);
	}
	return NOTIFY_DONE;
}

static struct notifier_block ss_port_notifier = { .notifier_call = ss_port_event };

int __init ss_port_init(void)
{
	return register_netdevice_notifier(&ss_port_notifier);
}

/* No session is left, but a packet may still be with the last. */
void ss_port_exit(void)
{
	synchronize_net();
	flush_work(&ss_port_work);
	unregister_netdevice_notifier(&ss_port_notifier);
}
