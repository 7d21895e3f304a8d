// SPDX-License-Identifier: GPL-2.0
/* The administrator's limits on slots, and so on sessions, and on their memory. */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "quota.h"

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

/* A process's account has a pid; a user's has none. */
struct ss_account {
	struct hlist_node node;
	struct pid *pid;
	kuid_t uid;
	unsigned int slots;
	u64 bytes;
};

static DEFINE_HASHTABLE(ss_accounts, 8);
static DEFINE_MUTEX(ss_accounts_lock);

static struct ss_account *ss_account_find(struct pid *pid, kuid_t uid)
{
	unsigned long key = (unsigned long)pid ^ __kuid_val(uid);
	struct ss_account *account;

	hash_for_each_possible(ss_accounts, account, node, key)
		if (account->pid == pid && uid_eq(account->uid, uid))
			return account;

	account = kzalloc(sizeof(*account), GFP_KERNEL);
	if (!account)
		return NULL;
	account->pid = get_pid(pid);
	account->uid = uid;
	hash_add(ss_accounts, &account->node, key);
	return account;
}

static void ss_account_uncharge(struct ss_account *account, size_t bytes)
{
	account->bytes -= bytes;
	if (--account->slots)
		return;
	hash_del(&account->node);
	put_pid(account->pid);
	kfree(account);
}

static struct ss_account *ss_account_charge(struct pid *pid, kuid_t uid, size_t bytes,
					    const struct ss_limit *limit)
{
	struct ss_account *account = ss_account_find(pid, uid);

	if (!account)
		return ERR_PTR(-ENOMEM);
	account->slots++;
	account->bytes += bytes;
	if (account->slots <= READ_ONCE(limit->slots) &&
	    account->bytes <= (u64)READ_ONCE(limit->mbytes) * SZ_1M)
		return account;
	ss_account_uncharge(account, bytes);
	return ERR_PTR(-EDQUOT);
}

int ss_quota_charge(struct ss_quota *quota, size_t bytes)
{
	int err;

	quota->bytes = bytes;
	mutex_lock(&ss_accounts_lock);
	quota->process = ss_account_charge(task_tgid(current), INVALID_UID, bytes,
					   &ss_process_limit);
	err = PTR_ERR_OR_ZERO(quota->process);
	if (err)
		goto unlock;
	quota->user = ss_account_charge(NULL, current_uid(), bytes, &ss_user_limit);
	err = PTR_ERR_OR_ZERO(quota->user);
	if (err)
		ss_account_uncharge(quota->process, bytes);
unlock:
	mutex_unlock(&ss_accounts_lock);
	return err;
}

void ss_quota_uncharge(struct ss_quota *quota)
{
	mutex_lock(&ss_accounts_lock);
	ss_account_uncharge(quota->process, quota->bytes);
	ss_account_uncharge(quota->user, quota->bytes);
	mutex_unlock(&ss_accounts_lock);
}
