// SPDX-License-Identifier: GPL-2.0
/* Making a shortcut, as its ends join, and taking it apart. */
#include "core/table.h"
#include "shortcut/lane.h"
#include "tcp/tcp.h"

/* Keeps two ends from each making one. */
static DEFINE_MUTEX(ss_joining);

static void ss_shortcut_free(struct work_struct *work)
{
	struct ss_shortcut *shortcut = container_of(to_rcu_work(work), struct ss_shortcut,
						    free_work);
	struct ss_lane *lane;

	for (lane = shortcut->lanes; lane < shortcut->lanes + 2; lane++) {
		if (lane->slot) {
			WRITE_ONCE(lane->slot->channel, NULL);
			ss_slot_release(lane->slot);
		}
		sock_put(lane->sk);
	}
	kfree(shortcut);
}

/* Waits for neither program, so neither can keep its view by stalling. */
static void ss_shortcut_dismantle(struct work_struct *work)
{
	struct ss_shortcut *shortcut = container_of(work, struct ss_shortcut, cut_work);
	int i;

	for (i = 0; i < 2; i++)
		if (shortcut->lanes[i].view)
			ss_view_revoke(shortcut->lanes[i].view);
	ss_monitor_remove(shortcut);
	ss_shortcut_put(shortcut);
}

/* The peer will see the whole ring, and the slot may have served other connections. */
static void ss_shortcut_scrub(struct ss_session *s, const struct ss_slot *slot)
{
	ss_tcp_reclaim(s);
	memset(ss_ring_at(&slot->tx, slot->tx.head), 0, ss_ring_room(&slot->tx));
}

/* Takes over a reference to the lane's shortcut. */
static void ss_shortcut_seat(struct ss_session *s, struct ss_lane *lane)
{
	struct ss_shortcut *shortcut = lane->shortcut;
	struct ss_slot *slot = ss_session_slot(s);
	bool vacant;

	if (!slot->serves)
		ss_shortcut_scrub(s, slot);
	spin_lock_bh(&shortcut->lock);
	vacant = !shortcut->is_cut && !lane->slot;
	if (vacant) {
		refcount_inc(&slot->users);
		WRITE_ONCE(lane->slot, slot);
		lane->session = s;
		lane->viewing = slot->serves;
		lane->ready = slot->serves;
		lane->rx_base = tcp_sk(s->sk)->rcv_nxt - slot->rx.head;
		lane->look_at = jiffies;
		ss_lane_ask_for_data(lane->back);
		WRITE_ONCE(lane->back->channel.peer_joined, true);
		/* Pairs with ss_slot_channel(). */
		smp_store_release(&slot->channel, &lane->channel);
		if (lane->back->session) {
			WRITE_ONCE(lane->back->slot->control->offer, 1);
			/* We may now wait for an acknowledgment that it has delayed. */
			ss_watchdog_arm(lane->back->session, jiffies);
		}
	}
	spin_unlock_bh(&shortcut->lock);
	if (vacant)
		ss_watchdog_arm(s, lane->look_at);
	else
		ss_shortcut_put(shortcut);
}

static void ss_shortcut_init(struct ss_shortcut *shortcut, const struct ss_session *s,
			     struct sock *peer)
{
	bool serves = ss_session_slot(s)->serves;
	int i;

	for (i = 0; i < 2; i++) {
		shortcut->lanes[i].channel.ops = serves ? &ss_handover_ops : &ss_lane_ops;
		shortcut->lanes[i].shortcut = shortcut;
		shortcut->lanes[i].back = &shortcut->lanes[!i];
		shortcut->lanes[i].sk = i ? peer : s->sk;
		sock_hold(shortcut->lanes[i].sk);
	}
	spin_lock_init(&shortcut->lock);
	kref_init(&shortcut->ref);
	INIT_WORK(&shortcut->cut_work, ss_shortcut_dismantle);
	INIT_RCU_WORK(&shortcut->free_work, ss_shortcut_free);
}

/* Can @peer, which has @slot, join the kind of shortcut that @s would make? */
static bool ss_shortcut_suits(const struct ss_session *s, const struct ss_session *peer,
			      const struct ss_slot *slot)
{
	if (!ss_session_slot(s)->serves)
		return !slot->serves;
	/* Two libraries do better with views, and one without rings sees no offer. */
	return slot->serves && (ss_session_is_attached(peer) ||
				(ss_session_is_attached(s) && !ss_slot_is_bare(slot)));
}

/* Sets *lane to a lane for @s, with a reference, or says why there is none. Under RCU. */
static enum splitstack_pairing ss_shortcut_find(struct ss_session *s, struct ss_lane **lane)
{
	struct ss_session *peer = ss_pairing_find_peer(s);
	const struct ss_slot *slot = peer ? rcu_dereference(peer->slot) : NULL;
	struct ss_shortcut *shortcut;
	enum splitstack_pairing why;
	struct ss_lane *theirs;
	struct ss_path path;

	if (!slot || !ss_shortcut_suits(s, peer, slot))
		return SPLITSTACK_PAIRING_PEER;
	if (max(slot->tx.size, ss_session_slot(s)->tx.size) > SPLITSTACK_JOIN_RING_MAX)
		return SPLITSTACK_PAIRING_LIMIT;
	why = ss_path_trace(&path, s->sk, peer->sk, &ss_pairing(s)->last_hop);
	if (why)
		return why;

	theirs = ss_lane(ss_slot_channel(slot));
	if (theirs) {
		if (theirs->sk != peer->sk || theirs->back->sk != s->sk ||
		    !ss_path_is_reverse(&path, &theirs->shortcut->path) ||
		    !kref_get_unless_zero(&theirs->shortcut->ref))
			return SPLITSTACK_PAIRING_CHANGE;
		*lane = theirs->back;
		return SPLITSTACK_PAIRING_NONE;
	}
	shortcut = kzalloc(sizeof(*shortcut), SS_GFP_SPARE);
	if (!shortcut)
		return SPLITSTACK_PAIRING_LIMIT;
	shortcut->path = path;
	ss_shortcut_init(shortcut, s, peer->sk);
	if (!ss_monitor_add(shortcut)) {
		ss_shortcut_put(shortcut);
		return SPLITSTACK_PAIRING_LIMIT;
	}
	*lane = shortcut->lanes;
	return SPLITSTACK_PAIRING_NONE;
}

static void ss_shortcut_agree(struct ss_session *s)
{
	enum splitstack_pairing why;
	struct ss_lane *lane;

	mutex_lock(&ss_joining);
	rcu_read_lock();
	why = ss_shortcut_find(s, &lane);
	rcu_read_unlock();
	if (!why)
		ss_shortcut_seat(s, lane);
	mutex_unlock(&ss_joining);
	ss_pairing_refuse(s, why ?: SPLITSTACK_PAIRING_PENDING);
}

static void ss_shortcut_accept_offer(struct ss_session *s)
{
	if (s->tag && !ss_session_slot(s)->channel)
		ss_shortcut_agree(s);
}

static bool ss_shortcut_peer_is_attached(const struct ss_session *s)
{
	const struct ss_session *peer;
	bool attached;

	rcu_read_lock();
	peer = ss_pairing_find_peer(s);
	attached = peer && ss_session_is_attached(peer);
	rcu_read_unlock();
	return attached;
}

/* For a session that serves real calls: would it have a shortcut, in rings that could join? */
static int ss_shortcut_foresee(struct ss_session *s)
{
	enum splitstack_pairing why = SPLITSTACK_PAIRING_PEER;
	const struct ss_session *peer;
	const struct ss_slot *slot;
	struct ss_path path;

	rcu_read_lock();
	peer = ss_pairing_find_peer(s);
	slot = peer ? rcu_dereference(peer->slot) : NULL;
	if (slot && !ss_slot_is_bare(slot))
		why = ss_path_trace(&path, s->sk, peer->sk, &ss_pairing(s)->last_hop);
	/* Only a served session can have that option. */
	if (!why && (tcp_sk(s->sk)->recvmsg_inq || tcp_sk(peer->sk)->recvmsg_inq))
		why = SPLITSTACK_PAIRING_SETTING;
	rcu_read_unlock();
	ss_pairing_refuse(s, why ?: SPLITSTACK_PAIRING_PENDING);
	return why ? -EAGAIN : -ENOSPC;
}

/* Returns the caller's lane, with a reference, if its view is to be mapped now. */
static struct ss_lane *ss_shortcut_prepare(struct ss_session *s)
{
	const struct ss_slot *slot = ss_session_slot(s);
	struct ss_lane *lane;
	bool answered;

	if (!ss_session_is_live(s) || s->owner != current->files || !s->tag)
		return ERR_PTR(-EAGAIN);
	if (slot->serves && !slot->channel && !ss_shortcut_peer_is_attached(s))
		return ERR_PTR(ss_shortcut_foresee(s));
	ss_shortcut_accept_offer(s);
	lane = ss_lane(slot->channel);
	if (!lane || slot->serves)
		return ERR_PTR(-EAGAIN);
	if (lane->viewing)
		return ERR_PTR(-EALREADY);
	spin_lock_bh(&lane->shortcut->lock);
	answered = lane->back->slot && !lane->shortcut->is_cut;
	spin_unlock_bh(&lane->shortcut->lock);
	if (!answered)
		return ERR_PTR(-EINPROGRESS);
	lane->viewing = true;
	kref_get(&lane->shortcut->ref);
	return lane;
}

static void ss_shortcut_keep_view(struct ss_lane *lane, struct file *view)
{
	spin_lock_bh(&lane->shortcut->lock);
	lane->ready = !lane->shortcut->is_cut;
	if (lane->ready)
		swap(lane->view, view);
	spin_unlock_bh(&lane->shortcut->lock);
	if (view)
		ss_view_revoke(view);
}

static int ss_shortcut_join(void *arg, const struct ss_caller *caller)
{
	struct socket *sock __free(ss_socket) = NULL;
	struct splitstack_join *request = arg;
	struct ss_session *s;
	struct ss_lane *lane;
	struct file *view;

	if (request->flags || request->reserved)
		return -EINVAL;
	sock = ss_command_socket(request->fd, request->cookie);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	request->pairing = SPLITSTACK_PAIRING_NONE;
	s = ss_table_find(sock->sk);
	if (!s)
		return -EAGAIN;
	lock_sock(s->sk);
	lane = ss_shortcut_prepare(s);
	request->pairing = ss_pairing(s)->state;
	release_sock(s->sk);
	if (IS_ERR(lane))
		return PTR_ERR(lane);

	view = ss_view_map(lane->back->slot, request);
	if (IS_ERR(view))
		ss_shortcut_cut(lane->shortcut, SPLITSTACK_PAIRING_LIMIT);
	else
		ss_shortcut_keep_view(lane, view);
	ss_shortcut_put(lane->shortcut);
	ss_session_service(s);
	return PTR_ERR_OR_ZERO(view);
}

static void ss_shortcut_describe(struct ss_session *s, struct splitstack_session *to)
{
	const struct ss_lane *lane = to->migrated ? ss_lane(ss_slot_channel(ss_session_slot(s))) :
						    NULL;

	to->pairing = READ_ONCE(ss_pairing(s)->state);
	to->shortcut_bytes = READ_ONCE(ss_pairing(s)->bytes);
	if (lane)
		to->rx_queued += ss_lane_queued(lane->back);
	if (lane && ss_lane_is_open(lane))
		to->tx_queued = ss_lane_queued(lane);
	if (lane && (ss_lane_is_open(lane) || READ_ONCE(lane->hands_over)))
		to->peer = ss_sock_cookie(lane->back->sk);
}

struct ss_part ss_shortcut_part = {
	.init = ss_monitor_init,
	.exit = ss_monitor_exit,
	.features = SPLITSTACK_FEATURE_SHORTCUT,
	.commands = { SS_COMMAND(JOIN, join, tx_offset, ss_shortcut_join) },
	.session_size = sizeof(struct ss_pairing),
	.migrating = ss_pairing_begin,
	.recalled = ss_pairing_end,
	.accept_offer = ss_shortcut_accept_offer,
	.describe = ss_shortcut_describe,
};
