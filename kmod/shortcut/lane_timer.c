// SPDX-License-Identifier: GPL-2.0
/* What packets would have seen to as they passed: counters, signs of life, and the path. */
#include "shortcut/lane.h"
#include "tcp/tcp.h"

static u32 ss_lane_advance(u32 *counted, u32 position)
{
	u32 bytes = max_t(s32, position - *counted, 0);

	*counted += bytes;
	return bytes;
}

/* The lane's writer has got rid of @bytes. */
void ss_lane_count_carried(struct ss_session *s, struct ss_lane *lane, u32 bytes)
{
	struct tcp_sock *tp = tcp_sk(s->sk);

	lane->moved |= !!bytes;
	tp->bytes_sent += bytes;
	tp->bytes_acked += bytes;
	ss_session_count_tx(s, bytes, 0);
	WRITE_ONCE(ss_pairing(s)->bytes, ss_pairing(s)->bytes + bytes);
	this_cpu_add(s->net->stats->tx_shortcut, bytes);
}

static void ss_lane_count_sent(struct ss_session *s, struct ss_lane *lane, u32 position)
{
	u32 bytes = ss_lane_advance(&lane->sent, position);

	if (bytes || !ss_lane_backlog(&lane->channel))
		ss_tcp(s)->progress_at = jiffies;
	ss_lane_count_carried(s, lane, bytes);
}

/* The end of what TCP would have delivered, or a little before it. */
static u32 ss_lane_delivered(const struct ss_lane *lane)
{
	u32 taken = ss_lane_taken(lane);

	return taken + min3(ss_lane_produced(lane) - taken, ss_lane_deliverable(lane),
			    lane->slot->tx.size);
}

void ss_lane_count(struct ss_session *s, struct ss_channel *channel)
{
	struct ss_lane *lane = ss_lane(channel);
	u32 bytes;

	if (lane->channel.sends)
		ss_lane_count_sent(s, lane, ss_lane_delivered(lane));
	if (!ss_lane_is_open(lane->back))
		return;
	tcp_sk(s->sk)->bytes_received += ss_lane_advance(&lane->arrived,
							 ss_lane_delivered(lane->back));
	bytes = ss_lane_advance(&lane->read, ss_lane_taken(lane->back));
	lane->moved |= !!bytes;
	ss_session_count_rx(s, bytes);
	WRITE_ONCE(ss_pairing(s)->bytes, ss_pairing(s)->bytes + bytes);
	this_cpu_add(s->net->stats->rx_shortcut, bytes);
}

/* The watchdog's regular visit. */
static void ss_lane_look(struct ss_session *s, struct ss_lane *lane)
{
	struct ss_shortcut *shortcut = lane->shortcut;
	bool probe = false, lost = false;

	spin_lock(&shortcut->lock);
	if (ss_shortcut_is_agreed(shortcut)) {
		probe = !lane->confirmed ||
			(lane->moved && ss_path_is_opaque(&shortcut->path, s->sk));
		lost = probe && ++lane->probes > SS_LANE_PROBES_MAX;
		/* O_ASYNC passes the traps. */
		if (sock_flag(s->sk, SOCK_FASYNC) && !READ_ONCE(lane->back->asked)) {
			ss_lane_ask_for_data(lane->back);
			if (ss_lane_queued(lane->back))
				ss_lane_wake_reader(lane->back);
		}
	} else if (lane->back->slot && !lane->viewing) {
		WRITE_ONCE(lane->slot->control->offer, 1);
	}
	spin_unlock(&shortcut->lock);

	if (lost)
		ss_shortcut_cut(shortcut, SPLITSTACK_PAIRING_CHANGE);
	else if (probe)
		ss_tcp_send_ack(s);
	if (lane->moved) {
		s->active_at = jiffies;
		tcp_sk(s->sk)->rcv_tstamp = tcp_jiffies32;	/* for keepalive */
	}
	lane->moved = false;
	lane->look_at = jiffies + SS_LANE_LOOK_INTERVAL;
	ss_watchdog_arm(s, lane->look_at);
}

enum splitstack_reason ss_lane_expire(struct ss_session *s, struct ss_channel *channel)
{
	if (!ss_tcp_is_due(s, ss_lane(channel)->look_at))
		return SPLITSTACK_REASON_NONE;
	ss_lane_look(s, ss_lane(channel));
	return ss_lane_backlog(channel) &&
	       ss_tcp_is_due(s, ss_tcp(s)->progress_at + inet_csk(s->sk)->icsk_rto) ?
	       SPLITSTACK_REASON_WINDOW : SPLITSTACK_REASON_NONE;
}
