// SPDX-License-Identifier: GPL-2.0
/*
 * Sums over sessions, which outlive them; uapi calls one a tally. A session's traffic is
 * added whenever its place or reason is about to change, so the data path does nothing here.
 */
#include <linux/random.h>
#include <linux/xarray.h>

#include "control/control.h"

struct ss_summary {
	refcount_t users;		/* its file and its entries */
	struct mutex lock;		/* guards the rest, and the entries' marks */
	struct list_head entries;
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

/* A session's. Under the socket lock. */
struct ss_summary_entry {
	struct list_head node;
	struct ss_summary *summary;	/* NULL unless it is enrolled */
	struct ss_mark mark;
};

#define ss_summary_entry(s)	((struct ss_summary_entry *)ss_part_state(&ss_summary_part, s))

/* By the low half of the key. The high half is random, so others cannot enrol. */
static DEFINE_XARRAY_FLAGS(ss_summaries, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);

static void ss_summary_put(struct ss_summary *summary)
{
	if (refcount_dec_and_test(&summary->users))
		kfree(summary);
}

static void ss_summary_remove(struct ss_summary *summary)
{
	xa_erase(&ss_summaries, lower_32_bits(summary->sum.key));
	ss_summary_put(summary);
}

static struct ss_summary *ss_summary_create(struct file *file)
{
	struct ss_summary *summary = kzalloc(sizeof(*summary), GFP_KERNEL_ACCOUNT), *rival;
	u32 id;

	if (!summary)
		return NULL;
	refcount_set(&summary->users, 1);
	mutex_init(&summary->lock);
	INIT_LIST_HEAD(&summary->entries);
	if (xa_alloc(&ss_summaries, &id, summary, xa_limit_31b, GFP_KERNEL)) {
		kfree(summary);
		return NULL;
	}
	WRITE_ONCE(summary->sum.key, (u64)get_random_u32() << 32 | id);
	rival = cmpxchg(&file->private_data, NULL, summary);
	if (rival)
		ss_summary_remove(summary);
	return rival ?: summary;
}

static void ss_summary_close(struct file *file)
{
	if (file->private_data)
		ss_summary_remove(file->private_data);
}

static struct ss_summary *ss_summary_get(u64 key)
{
	struct ss_summary *summary;

	xa_lock(&ss_summaries);
	summary = xa_load(&ss_summaries, lower_32_bits(key));
	if (summary && READ_ONCE(summary->sum.key) == key)
		refcount_inc(&summary->users);
	else
		summary = NULL;
	xa_unlock(&ss_summaries);
	return summary;
}

static struct ss_mark ss_summary_measure(struct ss_session *s)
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

static void ss_summary_add_missed(struct splitstack_tally *sum, u64 bytes, u32 reason, u32 cause)
{
	u32 *known = &sum->causes[reason];

	sum->missed[reason] += bytes;
	if (bytes && cause)
		*known = cause | (*known && *known != cause ? SPLITSTACK_CAUSE_MIXED : 0);
}

/* Adds what is new since the entry's mark to @sum, and returns the next mark. */
static struct ss_mark ss_summary_add(struct splitstack_tally *sum,
				     const struct ss_summary_entry *entry)
{
	const struct ss_mark *then = &entry->mark;
	struct ss_session *s = ss_part_session(&ss_summary_part, entry);
	struct ss_mark now = ss_summary_measure(s);
	bool migrated = rcu_access_pointer(s->slot);

	now.missed = max(now.missed, then->missed);
	sum->migrations += now.migrations - then->migrations;
	sum->recalls += now.recalls - then->recalls;
	sum->tx_bytes += now.tx_bytes - then->tx_bytes;
	sum->rx_bytes += now.rx_bytes - then->rx_bytes;
	if (ss_session_is_attached(s))
		sum->attached_bytes += now.tx_bytes - then->tx_bytes +
				       now.rx_bytes - then->rx_bytes;
	ss_summary_add_missed(sum, now.missed - then->missed,
			      migrated ? SPLITSTACK_REASON_CALL : READ_ONCE(s->reason),
			      migrated ? READ_ONCE(s->blamed) : READ_ONCE(s->cause));
	if (migrated)
		sum->detours |= BIT(READ_ONCE(s->tx_detour)) | BIT(READ_ONCE(s->rx_detour));
	return now;
}

/* The sockets are not locked, so what this sees of them does not move their marks. */
static int ss_summary_read(void *arg, const struct ss_caller *caller)
{
	struct file *file = caller->device;
	struct ss_summary *summary = READ_ONCE(file->private_data) ?: ss_summary_create(file);
	struct splitstack_tally sum;
	const struct ss_summary_entry *entry;

	if (!summary)
		return -ENOMEM;
	mutex_lock(&summary->lock);
	sum = summary->sum;
	list_for_each_entry(entry, &summary->entries, node) {
		ss_summary_add(&sum, entry);
		cond_resched();
	}
	mutex_unlock(&summary->lock);
	return ss_command_reply(caller->user, caller->size, &sum, sizeof(sum));
}

int ss_summary_enrol(struct ss_session *s, u64 key)
{
	struct ss_summary_entry *entry = ss_summary_entry(s);
	struct ss_summary *summary;

	if (entry->summary)
		return entry->summary->sum.key == key ? 0 : -EBUSY;
	summary = ss_summary_get(key);
	if (!summary)
		return -ENOENT;
	entry->summary = summary;
	/* An attachment finds a socket late, and all that it has moved so far was missed. */
	if (!ss_session_is_attached(s))
		entry->mark = ss_summary_measure(s);

	guard(mutex)(&summary->lock);
	list_add(&entry->node, &summary->entries);
	summary->sum.sessions++;
	return 0;
}

void ss_summary_update(struct ss_session *s)
{
	struct ss_summary_entry *entry = ss_summary_entry(s);

	if (!entry->summary)
		return;
	guard(mutex)(&entry->summary->lock);
	entry->mark = ss_summary_add(&entry->summary->sum, entry);
}

static void ss_summary_leave(struct ss_session *s)
{
	struct ss_summary_entry *entry = ss_summary_entry(s);

	if (!entry->summary)
		return;
	lock_sock(s->sk);
	ss_summary_update(s);
	release_sock(s->sk);

	mutex_lock(&entry->summary->lock);
	list_del(&entry->node);
	mutex_unlock(&entry->summary->lock);
	ss_summary_put(entry->summary);
}

struct ss_part ss_summary_part = {
	.features = SPLITSTACK_FEATURE_TALLY,
	.commands = { SS_COMMAND(TALLY, tally, key, ss_summary_read) },
	.closed = ss_summary_close,
	.session_size = sizeof(struct ss_summary_entry),
	.recalled = ss_summary_update,
	.ended = ss_summary_leave,
};
