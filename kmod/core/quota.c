// SPDX-License-Identifier: GPL-2.0
/* Limits on slots and their memory: the administrator's, and the share of optional slots. */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "core/quota.h"

struct ss_limit {
	unsigned int slots;
	unsigned int mbytes;
};

static struct ss_limit ss_process_limit = { .slots = 4096, .mbytes = 1024 };
static struct ss_limit ss_user_limit = { .slots = 16384, .mbytes = 4096 };

module_param_named(process_sessions, ss_process_limit.slots, uint, 0644);
MODULE_PARM_DESC(process_sessions, "Most sessions that one process may have migrated");
module_param_named(process_mbytes, ss_process_limit.mbytes, uint, 0644);
MODULE_PARM_DESC(process_mbytes, "Most ring memory of one process, in MiB");
module_param_named(user_sessions, ss_user_limit.slots, uint, 0644);
MODULE_PARM_DESC(user_sessions, "Most sessions that one user may have migrated");
module_param_named(user_mbytes, ss_user_limit.mbytes, uint, 0644);
MODULE_PARM_DESC(user_mbytes, "Most ring memory of one user, in MiB");

struct ss_account {
	struct hlist_node node;
	enum ss_scope scope;
	u64 id;
	struct pid *pid;	/* a process's, whose address is the id */
	unsigned int slots;
	u64 bytes;
};

/* The memory of the host, or of a cgroup and its ancestors. In pages. */
struct ss_bounds {
	u64 id;		/* of the cgroup with the lowest limit, or 0 */
	u64 limit;
	u64 free;	/* the least that any has left */
};

/* What may be charged to one account. */
struct ss_allowance {
	u64 id;
	unsigned int slots;
	u64 bytes;
};

static DEFINE_HASHTABLE(ss_accounts, 8);
/* Reclaim takes it, so nothing under it waits for memory. */
static DEFINE_SPINLOCK(ss_accounts_lock);

static struct ss_account *ss_account_find(enum ss_scope scope, u64 id)
{
	struct ss_account *account;

	hash_for_each_possible(ss_accounts, account, node, id)
		if (account->scope == scope && account->id == id)
			return account;

	account = kzalloc(sizeof(*account), GFP_NOWAIT | __GFP_NOWARN);
	if (!account)
		return NULL;
	account->scope = scope;
	account->id = id;
	account->pid = scope == SS_SCOPE_PROCESS ? get_pid(task_tgid(current)) : NULL;
	hash_add(ss_accounts, &account->node, id);
	return account;
}

void ss_quota_uncharge(struct ss_quota *quota)
{
	enum ss_scope scope;

	spin_lock(&ss_accounts_lock);
	for (scope = 0; scope < SS_SCOPES; scope++) {
		struct ss_account *account = quota->accounts[scope];

		if (!account)
			continue;
		quota->accounts[scope] = NULL;
		account->bytes -= quota->bytes;
		if (--account->slots)
			continue;
		hash_del(&account->node);
		put_pid(account->pid);
		kfree(account);
	}
	spin_unlock(&ss_accounts_lock);
}

/* A failure, which is @refusal if the allowance is used up, undoes the whole charge. */
static int ss_quota_add(struct ss_quota *quota, enum ss_scope scope, struct ss_allowance allowance,
			int refusal)
{
	struct ss_account *account;
	int err = -ENOMEM;

	spin_lock(&ss_accounts_lock);
	account = ss_account_find(scope, allowance.id);
	if (account) {
		account->slots++;
		account->bytes += quota->bytes;
		err = account->slots > allowance.slots || account->bytes > allowance.bytes ?
		      refusal : 0;
	}
	quota->accounts[scope] = account;
	spin_unlock(&ss_accounts_lock);
	if (err)
		ss_quota_uncharge(quota);
	return err;
}

static struct ss_allowance ss_quota_of_limit(u64 id, const struct ss_limit *limit)
{
	return (struct ss_allowance) {
		id, READ_ONCE(limit->slots), (u64)READ_ONCE(limit->mbytes) * SZ_1M
	};
}

/* Rings leave at least as much free as they take. */
static struct ss_allowance ss_quota_of_memory(struct ss_bounds bounds)
{
	u64 pages = min(div_u64(bounds.limit, SS_QUOTA_SHARE), bounds.free);

	return (struct ss_allowance) { bounds.id, UINT_MAX, pages << PAGE_SHIFT };
}

/* @memcg may be NULL. */
static struct ss_bounds ss_quota_cgroup_bounds(struct mem_cgroup *memcg)
{
	struct ss_bounds bounds = { .limit = totalram_pages(), .free = totalram_pages() };

#ifdef CONFIG_MEMCG
	for (; memcg; memcg = parent_mem_cgroup(memcg)) {
		u64 limit = min(READ_ONCE(memcg->memory.max), READ_ONCE(memcg->memory.high));
		u64 used = min_t(u64, limit, page_counter_read(&memcg->memory));

		bounds.free = min(bounds.free, limit - used);
		if (limit <= bounds.limit) {
			bounds.limit = limit;
			bounds.id = cgroup_id(memcg->css.cgroup);
		}
	}
#endif
	return bounds;
}

/* A cgroup never refuses an atomic charge, and the program would pay for the excess. */
bool ss_quota_socket_has_room(const struct sock *sk, size_t bytes)
{
#ifdef CONFIG_MEMCG
	return bytes >> PAGE_SHIFT <= ss_quota_cgroup_bounds(sk->sk_memcg).free / 2;
#else
	return true;
#endif
}

int ss_quota_charge(struct ss_quota *quota, size_t bytes)
{
	u64 process = (unsigned long)task_tgid(current), user = __kuid_val(current_uid());

	*quota = (struct ss_quota) { .bytes = bytes };
	return ss_quota_add(quota, SS_SCOPE_PROCESS, ss_quota_of_limit(process, &ss_process_limit),
			    -EDQUOT) ?:
	       ss_quota_add(quota, SS_SCOPE_USER, ss_quota_of_limit(user, &ss_user_limit), -EDQUOT);
}

int ss_quota_charge_optional(struct ss_quota *quota, size_t bytes)
{
	struct ss_bounds host = { .limit = totalram_pages(), .free = si_mem_available() };
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(current->mm);
	struct ss_bounds cgroup = ss_quota_cgroup_bounds(memcg);

	mem_cgroup_put(memcg);
	return ss_quota_charge(quota, bytes) ?:
	       ss_quota_add(quota, SS_SCOPE_HOST, ss_quota_of_memory(host), -ENOMEM) ?:
	       ss_quota_add(quota, SS_SCOPE_CGROUP, ss_quota_of_memory(cgroup), -ENOMEM);
}
