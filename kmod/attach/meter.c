// SPDX-License-Identifier: GPL-2.0
/* See meter.h. */
#include <net/tcp.h>

#include "attach/meter.h"

struct ss_meter_mark {
	struct hlist_node node;
	u64 cookie;
	bool seen;
	u64 added[SS_COUNTS];
};

/* What is still to be sent counts, since nothing looks again after a close. */
static u64 ss_meter_tcp_bytes(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	/* The socket is not locked, so this may be a packet off. */
	return data_race(tp->bytes_sent - tp->bytes_retrans + tp->bytes_received +
			 max_t(s32, tp->write_seq - tp->snd_nxt, 0));
}

static void ss_meter_measure(u64 *now, struct ss_session *s)
{
	struct splitstack_session session = {};

	ss_admin_describe(&session, s);
	now[SS_BYTES] = s->proto->is_stream ? 0 : session.tx_total + session.rx_total;
	now[SS_CARRIED] = session.tx_bytes + session.rx_bytes;
	now[SS_SHORTCUT] = session.shortcut_bytes;
	now[SS_KERNEL_CALLS] = READ_ONCE(s->kernel_calls);
	now[SS_KERNEL_BYTES] = READ_ONCE(s->kernel_bytes);
}

/* It has been zeroed. */
void ss_meter_init(struct ss_meter *meter)
{
	get_random_bytes(&meter->key, sizeof(meter->key));
	spin_lock_init(&meter->lock);
}

static struct hlist_head *ss_meter_chain(struct ss_meter *meter, u64 cookie)
{
	return &meter->marks[siphash_1u64(cookie, &meter->key) % HASH_SIZE(meter->marks)];
}

/* Could @sk have a mark? Only one that has a cookie can. This spares most strangers the lock. */
static bool ss_meter_may_have(struct ss_meter *meter, const struct sock *sk)
{
	u64 cookie = atomic64_read(&sk->sk_cookie);

	return cookie && !hlist_empty(ss_meter_chain(meter, cookie));
}

static struct ss_meter_mark *ss_meter_find(struct ss_meter *meter, u64 cookie)
{
	struct ss_meter_mark *mark;

	hlist_for_each_entry(mark, ss_meter_chain(meter, cookie), node)
		if (mark->cookie == cookie)
			return mark;
	return NULL;
}

/* A count in @now may be 0, for one that is not known here. */
static void ss_meter_add(struct ss_meter *meter, struct ss_meter_mark *mark, const u64 *now)
{
	int i;

	for (i = 0; i < SS_COUNTS; i++) {
		if (now[i] <= mark->added[i])
			continue;
		meter->sum[i] += now[i] - mark->added[i];
		mark->added[i] = now[i];
	}
}

bool ss_meter_see(struct ss_meter *meter, struct sock *sk, struct ss_session *s)
{
	u64 cookie = ss_sock_cookie(sk), now[SS_COUNTS] = {};
	bool is_tcp = sk->sk_protocol == IPPROTO_TCP;
	bool is_due = is_tcp ? ss_meter_state_is_open(READ_ONCE(sk->sk_state)) : !!s;
	struct ss_meter_mark *mark;

	if (s)
		ss_meter_measure(now, s);
	if (is_tcp)
		now[SS_BYTES] = ss_meter_tcp_bytes(sk);

	spin_lock_bh(&meter->lock);
	mark = ss_meter_find(meter, cookie);
	if (!mark && is_due) {
		mark = kzalloc(sizeof(*mark), SS_GFP_SPARE);
		if (mark) {
			mark->cookie = cookie;
			hlist_add_head(&mark->node, ss_meter_chain(meter, cookie));
		}
	}
	if (mark) {
		mark->seen = true;
		ss_meter_add(meter, mark, now);
	}
	spin_unlock_bh(&meter->lock);
	return mark || !is_due;
}

static void ss_meter_end(struct ss_meter *meter, const struct sock *sk, const u64 *now, bool ours)
{
	struct ss_meter_mark *mark, unmarked = {};

	spin_lock_bh(&meter->lock);
	mark = ss_meter_find(meter, atomic64_read(&sk->sk_cookie));
	if (mark || ours)
		ss_meter_add(meter, mark ?: &unmarked, now);
	spin_unlock_bh(&meter->lock);
}

void ss_meter_end_session(struct ss_meter *meter, struct ss_session *s, bool ours)
{
	u64 now[SS_COUNTS] = {};

	if (!ours && !ss_meter_may_have(meter, s->sk))
		return;
	ss_meter_measure(now, s);
	ss_meter_end(meter, s->sk, now, ours);
}

void ss_meter_end_connection(struct ss_meter *meter, const struct sock *sk, bool ours)
{
	const u64 now[SS_COUNTS] = { [SS_BYTES] = ss_meter_tcp_bytes(sk) };

	if (ours || ss_meter_may_have(meter, sk))
		ss_meter_end(meter, sk, now, ours);
}

static void ss_meter_forget(struct ss_meter *meter, bool all)
{
	struct ss_meter_mark *mark;
	struct hlist_head *chain;
	struct hlist_node *next;

	for (chain = meter->marks; chain < meter->marks + HASH_SIZE(meter->marks); chain++) {
		if (hlist_empty(chain))
			continue;
		spin_lock_bh(&meter->lock);
		hlist_for_each_entry_safe(mark, next, chain, node) {
			if (mark->seen && !all) {
				mark->seen = false;
				continue;
			}
			hash_del(&mark->node);
			kfree(mark);
		}
		spin_unlock_bh(&meter->lock);
		cond_resched();
	}
}

void ss_meter_read(struct ss_meter *meter, struct splitstack_trial *to)
{
	spin_lock_bh(&meter->lock);
	to->bytes = meter->sum[SS_BYTES];
	to->carried = meter->sum[SS_CARRIED];
	to->shortcut = meter->sum[SS_SHORTCUT];
	to->kernel_calls = meter->sum[SS_KERNEL_CALLS];
	to->kernel_bytes = meter->sum[SS_KERNEL_BYTES];
	spin_unlock_bh(&meter->lock);
	ss_meter_forget(meter, false);
}

void ss_meter_clear(struct ss_meter *meter)
{
	ss_meter_forget(meter, true);
}
