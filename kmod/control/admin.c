// SPDX-License-Identifier: GPL-2.0
/* Sessions as seen from outside their process: listing, recalling, and the host's switch. */
#include <linux/nsproxy.h>

#include "control/control.h"
#include "core/recall.h"
#include "core/table.h"
#include "path/direct.h"

struct ss_walk {
	const struct splitstack_choice *choice;
	struct splitstack_session *sessions;
	u32 capacity;
	u32 total;
	u32 recalled;
	bool keep;
};

#define SS_LIST_SIZE_MAX	4096

static DEFINE_MUTEX(ss_switch_lock);

static bool ss_admin_is_chosen(struct ss_session *s, const struct splitstack_choice *choice)
{
	bool own, matches;

	if (sock_flag(s->sk, SOCK_DEAD) ||
	    (choice->cookie && choice->cookie != ss_sock_cookie(s->sk)))
		return false;
	spin_lock_bh(&s->lock);
	own = uid_eq(s->uid, current_euid());
	matches = !choice->pid || choice->pid == pid_vnr(s->pid) ||
		  ((choice->flags & SPLITSTACK_CHOOSE_DESCENDANTS) &&
		   ss_task_descends(pid_task(s->pid, PIDTYPE_TGID), find_vpid(choice->pid)));
	spin_unlock_bh(&s->lock);
	return matches && (own || ns_capable_noaudit(sock_net(s->sk)->user_ns, CAP_NET_ADMIN));
}

static int ss_admin_walk(struct ss_walk *walk, void (*visit)(struct ss_session *s, void *walk))
{
	u32 flags = walk->choice->flags;

	if (flags & ~(SPLITSTACK_CHOOSE_EVERYWHERE | SPLITSTACK_CHOOSE_DESCENDANTS))
		return -EINVAL;
	walk->total = 0;
	ss_table_for_each(flags & SPLITSTACK_CHOOSE_EVERYWHERE ? NULL : current->nsproxy->net_ns,
			  visit, walk);
	return 0;
}

static void ss_admin_describe_place(struct splitstack_session *to, struct ss_session *s)
{
	const struct ss_slot *slot;

	spin_lock_bh(&s->lock);
	to->pid = pid_vnr(s->pid);
	to->uid = from_kuid_munged(current_user_ns(), s->uid);
	to->reason = s->reason;
	to->cause = READ_ONCE(s->cause);
	slot = ss_session_slot(s);
	if (slot && ss_session_is_out(s)) {
		to->migrated = 1;
		to->declined = READ_ONCE(s->blamed);
		to->tx_detour = READ_ONCE(s->tx_detour);
		to->rx_detour = READ_ONCE(s->rx_detour);
		to->tx_size = slot->tx.size;
		to->rx_size = slot->rx.size;
		to->tx_queued = min(ss_slot_written_since(slot, READ_ONCE(slot->tx.tail)),
				    slot->serves ? U32_MAX : slot->tx.size);
		to->rx_queued = min(ss_slot_unread(slot), slot->rx.size);
	}
	ss_tell_parts(describe, s, to);
	spin_unlock_bh(&s->lock);
}

/* @to starts zeroed. The socket is not locked, so the totals may be a packet off. */
void ss_admin_describe(struct splitstack_session *to, struct ss_session *s)
{
	struct sock *sk = s->sk;

	ss_session_catch_up(s);
	to->cookie = ss_sock_cookie(sk);
	to->netns = sock_net(sk)->ns.inum;
	to->family = sk->sk_family;
	to->protocol = sk->sk_protocol;
	to->sport = inet_sk(sk)->inet_sport;
	to->dport = sk->sk_dport;
	ss_sock_addresses(sk, (struct in6_addr *)to->saddr, (struct in6_addr *)to->daddr);
	ss_admin_describe_place(to, s);
	to->migrations = READ_ONCE(s->migrations);
	to->recalls = READ_ONCE(s->recalls);
	to->tx_bytes = atomic64_read(&s->tx_bytes);
	to->rx_bytes = atomic64_read(&s->rx_bytes);
	s->proto->describe(s, to);
}

static void ss_admin_list_one(struct ss_session *s, void *arg)
{
	struct ss_walk *walk = arg;

	if (!ss_admin_is_chosen(s, walk->choice))
		return;
	if (walk->total < walk->capacity)
		ss_admin_describe(&walk->sessions[walk->total], s);
	walk->total++;
}

static int ss_admin_list(void *arg, const struct ss_caller *caller)
{
	struct splitstack_list *list = arg;
	void __user *to = u64_to_user_ptr(list->sessions);
	struct ss_walk walk = { .choice = &list->choice };
	int err = ss_admin_walk(&walk, ss_admin_list_one);
	u32 i;

	if (err || list->size < offsetofend(struct splitstack_session, rx_total) ||
	    list->size > SS_LIST_SIZE_MAX)
		return -EINVAL;
	walk.capacity = min(list->capacity, walk.total + SS_LIST_SLACK);
	walk.sessions = kvcalloc(walk.capacity, sizeof(*walk.sessions), GFP_KERNEL_ACCOUNT);
	if (!walk.sessions)
		return -ENOMEM;
	ss_admin_walk(&walk, ss_admin_list_one);
	list->total = walk.total;
	list->count = min(walk.total, walk.capacity);
	for (i = 0; i < list->count && !err; i++, to += list->size) {
		err = ss_command_reply(to, list->size, &walk.sessions[i], sizeof(*walk.sessions));
		cond_resched();
	}
	kvfree(walk.sessions);
	return err;
}

static void ss_admin_recall_one(struct ss_session *s, void *arg)
{
	struct ss_walk *walk = arg;

	if (!ss_admin_is_chosen(s, walk->choice))
		return;
	walk->total++;
	walk->recalled += ss_session_is_out(s);
	if (walk->keep)
		WRITE_ONCE(s->kept, true);
	/* Its lock makes sure that a migration sees what was set, or is frozen. */
	ss_session_freeze(s, SPLITSTACK_REASON_ADMIN);
}

static void ss_admin_count_frozen(struct ss_session *s, void *arg)
{
	struct ss_walk *walk = arg;

	walk->total += READ_ONCE(s->state) == SS_FROZEN && ss_admin_is_chosen(s, walk->choice);
}

/* A session whose program keeps its socket locked stays frozen, and is imported after that. */
static void ss_admin_await_imports(struct ss_walk *walk)
{
	unsigned long deadline = jiffies + SS_ADMIN_PATIENCE;

	for (;;) {
		flush_workqueue(ss_workqueue);
		ss_admin_walk(walk, ss_admin_count_frozen);
		if (!walk->total || time_after(jiffies, deadline))
			return;
		schedule_timeout_uninterruptible(1);
	}
}

static int ss_admin_recall(void *arg, const struct ss_caller *caller)
{
	struct splitstack_recall *recall = arg;
	struct ss_walk walk = {
		.choice = &recall->choice,
		.keep = recall->flags & SPLITSTACK_RECALL_KEEP,
	};

	if ((recall->flags & ~SPLITSTACK_RECALL_KEEP) || recall->reserved ||
	    ss_admin_walk(&walk, ss_admin_recall_one))
		return -EINVAL;
	recall->total = walk.total;
	recall->recalled = walk.recalled;
	if (walk.recalled)
		ss_admin_await_imports(&walk);
	return 0;
}

static void ss_admin_release_one(struct ss_session *s, void *unused)
{
	WRITE_ONCE(s->kept, false);
}

/* The caller has CAP_NET_ADMIN over every namespace. */
static void ss_admin_switch(bool enabled)
{
	struct splitstack_recall all = { .choice.flags = SPLITSTACK_CHOOSE_EVERYWHERE };

	guard(mutex)(&ss_switch_lock);
	/* A session that the walk misses is new, and its migration sees this. */
	smp_store_mb(ss_enabled, enabled);
	if (enabled)
		ss_table_for_each(NULL, ss_admin_release_one, NULL);
	else
		ss_admin_recall(&all, NULL);
}

/* What in a namespace keeps sessions off the direct path. */
static void ss_admin_survey(struct net *net, u32 *tx, u32 *rx)
{
	struct net_device *dev;
	int ipv4;

	*tx = cgroup_bpf_enabled(CGROUP_INET_EGRESS) ? BIT(SPLITSTACK_DETOUR_CGROUP) : 0;
	*rx = 0;
	if (ss_direct_has_ipsec(net, NULL, XFRM_POLICY_OUT))
		*tx |= BIT(SPLITSTACK_DETOUR_IPSEC);
	if (ss_direct_has_ipsec(net, NULL, XFRM_POLICY_IN))
		*rx |= BIT(SPLITSTACK_DETOUR_IPSEC);
	rcu_read_lock();
	for (ipv4 = 0; ipv4 <= 1; ipv4++) {
		if (ss_rules_see_input(net, ipv4) && !READ_ONCE(ss_trust_enabled))
			*rx |= BIT(SPLITSTACK_DETOUR_NETFILTER);
		if (ss_reader_is_raw(net, ipv4, IPPROTO_TCP) ||
		    ss_reader_is_raw(net, ipv4, IPPROTO_UDP))
			*rx |= BIT(SPLITSTACK_DETOUR_READER);
		for_each_netdev_rcu(net, dev)
			if (ss_reader_follows_hooks(dev, ipv4))
				*rx |= BIT(SPLITSTACK_DETOUR_READER);
	}
	rcu_read_unlock();
}

static int ss_admin_host(void *arg, const struct ss_caller *caller)
{
	struct splitstack_host *host = arg;

	if (host->flags && host->flags != SPLITSTACK_HOST_ENABLE &&
	    host->flags != SPLITSTACK_HOST_DISABLE)
		return -EINVAL;
	if (host->flags && !capable(CAP_NET_ADMIN))
		return -EPERM;
	if (host->flags)
		ss_admin_switch(host->flags == SPLITSTACK_HOST_ENABLE);
	host->enabled = READ_ONCE(ss_enabled);
	ss_admin_survey(current->nsproxy->net_ns, &host->tx_detours, &host->rx_detours);
	return 0;
}

static void ss_admin_catch_up(struct ss_session *s, void *in_module)
{
	const struct ss_slot *slot = rcu_dereference(s->slot);

	*(u64 *)in_module += slot && !ss_slot_is_shared(slot);
	ss_session_catch_up(s);
}

static int ss_admin_stats(void *arg, const struct ss_caller *caller)
{
	struct splitstack_stats *stats __free(kfree) = kmalloc(sizeof(*stats), GFP_KERNEL);
	u64 in_module = 0;

	if (!stats)
		return -ENOMEM;
	ss_table_for_each(current->nsproxy->net_ns, ss_admin_catch_up, &in_module);
	ss_net_read_stats(current->nsproxy->net_ns, stats);
	stats->in_module = min(in_module, stats->sessions);
	return ss_command_reply(caller->user, caller->size, stats, sizeof(*stats));
}

struct ss_part ss_admin_part = {
	.features = SPLITSTACK_FEATURE_ADMIN | SPLITSTACK_FEATURE_CAUSES,
	.commands = {
		SS_COMMAND(LIST, list, total, ss_admin_list),
		SS_COMMAND(RECALL, recall, reserved, ss_admin_recall),
		SS_COMMAND(HOST, host, rx_detours, ss_admin_host),
		SS_COMMAND(STATS, stats, sessions, ss_admin_stats),
	},
};
