// SPDX-License-Identifier: GPL-2.0
/*
 * Sums over sessions, which outlive them. A member's traffic is added whenever
 * its place or reason is about to change, so the data path does nothing here.
 *
 * A tally's lock is taken after the socket lock.
 */
#include <linux/random.h>
#include <linux/xarray.h>

#include "control/admin.h"
#include "control/summary.h"

struct ss_tally {
	refcount_t users;		/* its file and its members */
	struct mutex lock;		/* guards the rest, and the members' marks */
	struct list_head members;
	struct splitstack_tally sum;
};

/* How much of a session has been added. */
struct ss_mark {
	u64 migrations;
	u64 recalls;
	u64 tx_bytes;
	u64 rx_bytes;
	u64 missed;
};

struct ss_member {
	struct list_head node;
	struct ss_tally *tally;
	struct ss_session *session;
	struct ss_mark mark;
};

/* By the low half of the key. The high half is random, so others cannot enrol. */
static DEFINE_XARRAY_FLAGS(ss_tallies, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);

static void ss_tally_put(struct ss_tally *tally)
{
	if (refcount_dec_and_test(&tally->users))
		kfree(tally);
}

static void ss_tally_remove(struct ss_tally *tally)
{
	xa_erase(&ss_tallies, lower_32_bits(tally->sum.key));
	ss_tally_put(tally);
}

static struct ss_tally *ss_tally_create(struct file *file)
{
	struct ss_tally *tally = kzalloc(sizeof(*tally), GFP_KERNEL_ACCOUNT), *rival;
	u32 id;

	if (!tally)
		return NULL;
	refcount_set(&tally->users, 1);
	mutex_init(&tally->lock);
	INIT_LIST_HEAD(&tally->members);
	if (xa_alloc(&ss_tallies, &id, tally, xa_limit_31b, GFP_KERNEL)) {
		kfree(tally);
		return NULL;
	}
	WRITE_ONCE(tally->sum.key, (u64)get_random_u32() << 32 | id);
	rival = cmpxchg(&file->private_data, NULL, tally);
	if (rival)
		ss_tally_remove(tally);
	return rival ?: tally;
}

void ss_tally_close(struct file *file)
{
	if (file->private_data)
		ss_tally_remove(file->private_data);
}

static struct ss_tally *ss_tally_get(u64 key)
{
	struct ss_tally *tally;

	xa_lock(&ss_tallies);
	tally = xa_load(&ss_tallies, lower_32_bits(key));
	if (tally && READ_ONCE(tally->sum.key) == key)
		refcount_inc(&tally->users);
	else
		tally = NULL;
	xa_unlock(&ss_tallies);
	return tally;
}

static struct ss_mark ss_tally_measure(struct ss_session *s)
{
	struct splitstack_session now = {};

	ss_admin_describe(&now, s);
	return (struct ss_mark) {
		.migrations = now.migrations,
		.recalls = now.recalls,
		.tx_bytes = now.tx_bytes,
		.rx_bytes = now.rx_bytes,
		.missed = now.tx_total - now.tx_bytes + now.rx_total - now.rx_bytes,
	};
}

/* Adds what is new since the member's mark to @sum, and returns the next mark. */
static struct ss_mark ss_tally_add(struct splitstack_tally *sum, const struct ss_member *member)
{
	const struct ss_mark *then = &member->mark;
	struct ss_session *s = member->session;
	struct ss_mark now = ss_tally_measure(s);
	bool migrated = rcu_access_pointer(s->slot);

	now.missed = max(now.missed, then->missed);
	sum->migrations += now.migrations - then->migrations;
	sum->recalls += now.recalls - then->recalls;
	sum->tx_bytes += now.tx_bytes - then->tx_bytes;
	sum->rx_bytes += now.rx_bytes - then->rx_bytes;
	sum->missed[migrated ? SPLITSTACK_REASON_CALL : READ_ONCE(s->reason)] +=
		now.missed - then->missed;
	if (migrated)
		sum->detours |= BIT(READ_ONCE(s->tx_detour)) | BIT(READ_ONCE(s->rx_detour));
	return now;
}

/* The sockets are not locked, so what this sees of them does not move their marks. */
int ss_tally_read(struct file *file, struct splitstack_tally *sum)
{
	struct ss_tally *tally = READ_ONCE(file->private_data) ?: ss_tally_create(file);
	const struct ss_member *member;

	if (!tally)
		return -ENOMEM;
	mutex_lock(&tally->lock);
	*sum = tally->sum;
	list_for_each_entry(member, &tally->members, node) {
		ss_tally_add(sum, member);
		cond_resched();
	}
	mutex_unlock(&tally->lock);
	return 0;
}

int ss_tally_enrol(struct ss_session *s, u64 key)
{
	struct ss_member *member;
	struct ss_tally *tally;

	if (s->member)
		return s->member->tally->sum.key == key ? 0 : -EBUSY;
	tally = ss_tally_get(key);
	if (!tally)
		return -ENOENT;
	member = kmalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member) {
		ss_tally_put(tally);
		return -ENOMEM;
	}
	*member = (struct ss_member) { .tally = tally, .session = s, .mark = ss_tally_measure(s) };
	s->member = member;

	mutex_lock(&tally->lock);
	list_add(&member->node, &tally->members);
	tally->sum.sessions++;
	mutex_unlock(&tally->lock);
	return 0;
}

void ss_tally_update(struct ss_session *s)
{
	struct ss_member *member = s->member;

	if (!member)
		return;
	mutex_lock(&member->tally->lock);
	member->mark = ss_tally_add(&member->tally->sum, member);
	mutex_unlock(&member->tally->lock);
}

void ss_tally_leave(struct ss_session *s)
{
	struct ss_member *member = s->member;

	if (!member)
		return;
	lock_sock(s->sk);
	ss_tally_update(s);
	s->member = NULL;
	release_sock(s->sk);

	mutex_lock(&member->tally->lock);
	list_del(&member->node);
	mutex_unlock(&member->tally->lock);
	ss_tally_put(member->tally);
	kfree(member);
}
