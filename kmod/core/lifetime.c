// SPDX-License-Identifier: GPL-2.0
/* Making, listing and ending sessions; starting and stopping the core itself. */
#include <linux/module.h>

#include "core/part.h"
#include "core/recall.h"
#include "core/table.h"

struct ss_native ss_natives[2][2] __ro_after_init;
struct workqueue_struct *ss_workqueue __ro_after_init;
DEFINE_PER_CPU(const struct ss_session *, ss_session_waking);
bool ss_enabled __read_mostly = true;
DEFINE_HASHTABLE(ss_table, SS_TABLE_BITS);

static DEFINE_SPINLOCK(ss_table_lock);
static struct kmem_cache *ss_session_cache __ro_after_init;

/* The socket is locked. Never sleeps. */
struct ss_session *ss_session_create(struct sock *sk)
{
	struct ss_session *s = kmem_cache_zalloc(ss_session_cache, SS_GFP_SPARE);

	if (!s)
		return NULL;
	/* A sweep holds no reference, and may run as the module is unloaded. */
	if (!try_module_get(THIS_MODULE)) {
		kmem_cache_free(ss_session_cache, s);
		return NULL;
	}
	s->sk = sk;
	s->proto = ss_native(sk)->proto;
	s->net = ss_net(sock_net(sk));
	s->uid = sk->sk_uid;
	s->fd = -1;
	spin_lock_init(&s->lock);
	INIT_WORK(&s->import_work, ss_session_import_work);
	timer_setup(&s->watchdog, ss_watchdog_fire, 0);
	sock_hold(sk);
	ss_tell_parts(created, s);
	spin_lock_bh(&ss_table_lock);
	hlist_add_head_rcu(&s->node, &ss_table[hash_ptr(sk, SS_TABLE_BITS)]);
	spin_unlock_bh(&ss_table_lock);
	return s;
}

void ss_session_call_is_due(struct ss_session *s, struct socket *sock)
{
	ss_tell_parts(call_is_due, s, sock);
}

static void ss_session_free(struct rcu_head *rcu)
{
	struct ss_session *s = container_of(rcu, struct ss_session, rcu);

	sock_put(s->sk);
	put_pid(s->pid);
	kmem_cache_free(ss_session_cache, s);
}

/* The socket's file has gone. The caller drops the session's hold on the module. */
void ss_session_end(struct ss_session *s)
{
	lock_sock(s->sk);
	ss_session_recall_locked(s, SPLITSTACK_REASON_CLOSED);
	if (s->proto->end)
		s->proto->end(s);
	release_sock(s->sk);
	cancel_work_sync(&s->import_work);	/* first, as it may arm the watchdog */
	timer_delete_sync(&s->watchdog);
	ss_tell_parts(ended, s);
	spin_lock_bh(&ss_table_lock);
	hlist_del_rcu(&s->node);
	spin_unlock_bh(&ss_table_lock);
	call_rcu(&s->rcu, ss_session_free);
}

/* Visits the sessions of @net, or of all namespaces if that is NULL, under RCU. */
void ss_table_for_each(const struct net *net, void (*visit)(struct ss_session *s, void *arg),
		       void *arg)
{
	struct hlist_head *chain;
	struct ss_session *s;

	for (chain = ss_table; chain < ss_table + HASH_SIZE(ss_table); chain++) {
		if (hlist_empty(chain))
			continue;
		rcu_read_lock();
		hlist_for_each_entry_rcu(s, chain, node)
			if (!net || net_eq(sock_net(s->sk), net))
				visit(s, arg);
		rcu_read_unlock();
		cond_resched();
	}
}

/* Is @task that process, or a descendant of it? Under RCU; either may be NULL. */
bool ss_task_descends(struct task_struct *task, const struct pid *ancestor)
{
	for (; task && task->pid && pid_alive(task); task = rcu_dereference(task->real_parent))
		if (task_tgid(task) == ancestor)
			return true;
	return false;
}

int ss_core_init(void)
{
	size_t size = sizeof(struct ss_session);
	struct ss_part *const *part;

	for (part = ss_parts; *part; part++) {
		(*part)->session_offset = size;
		size += ALIGN((*part)->session_size, sizeof(u64));
	}
	ss_workqueue = alloc_workqueue(KBUILD_MODNAME, WQ_HIGHPRI | WQ_PERCPU, 0);
	if (!ss_workqueue)
		return -ENOMEM;
	ss_session_cache = kmem_cache_create("ss_session", size, 0,
					     SLAB_HWCACHE_ALIGN | SLAB_ACCOUNT, NULL);
	ss_slot_cache = KMEM_CACHE(ss_slot, SLAB_HWCACHE_ALIGN | SLAB_ACCOUNT);
	if (ss_session_cache && ss_slot_cache)
		return 0;
	ss_core_exit();
	return -ENOMEM;
}

/* First waits until all that the other parts have left has been freed. */
void ss_core_exit(void)
{
	int stage;

	/* Whoever dropped the last reference did so from our own text. */
	synchronize_rcu_tasks();
	/* A channel is freed by work and by RCU in turn, and only then are its slots. */
	for (stage = 0; stage < 2; stage++) {
		flush_workqueue(ss_workqueue);
		rcu_barrier();
	}
	destroy_workqueue(ss_workqueue);
	list_lru_destroy(&ss_optional_slots);
	kmem_cache_destroy(ss_slot_cache);
	kmem_cache_destroy(ss_session_cache);
}
