// SPDX-License-Identifier: GPL-2.0
/*
 * The congestion window, and what an acknowledgment teaches. The socket's own algorithm
 * gets the samples that TCP would give it. Loss and congestion marks are recalls.
 */
#include "tcp/tcp.h"

/* TCP's private FLAG_DATA_ACKED and FLAG_SND_UNA_ADVANCED, which algorithms in BPF know. */
#define SS_TCP_ACK_ADVANCED	0x404

static u32 ss_tcp_initial_window(struct sock *sk)
{
	const struct dst_entry *dst = __sk_dst_get(sk);

	return min((dst ? dst_metric(dst, RTAX_INITCWND) : 0) ?: TCP_INIT_CWND,
		   tcp_sk(sk)->snd_cwnd_clamp);
}

static bool ss_tcp_window_decays(const struct sock *sk)
{
	return READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_slow_start_after_idle) &&
	       !inet_csk(sk)->icsk_ca_ops->cong_control;
}

/* RFC 2861, section 3: an idle sender's window halves for each timeout that has passed. */
void ss_tcp_restart_after_idle(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 idle = tcp_jiffies32 - tp->lsndtime, cwnd = tcp_snd_cwnd(tp), halvings;

	if (idle <= inet_csk(sk)->icsk_rto || !ss_tcp_window_decays(sk))
		return;
	halvings = min((idle - 1) / inet_csk(sk)->icsk_rto, 31U);
	tcp_ca_event(sk, CA_EVENT_CWND_RESTART);
	tp->snd_ssthresh = tcp_current_ssthresh(sk);
	tcp_snd_cwnd_set(tp, max(cwnd >> halvings, min(cwnd, ss_tcp_initial_window(sk))));
	tp->snd_cwnd_stamp = tcp_jiffies32;
	tp->snd_cwnd_used = 0;
}

/* The same section: a window that has not been filled for a timeout falls halfway to its use. */
void ss_tcp_decay_window(struct sock *sk)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 used = max(tp->snd_cwnd_used, ss_tcp_initial_window(sk));

	if (ss_tcp_window_decays(sk) && !test_bit(SOCK_NOSPACE, &sk->sk_socket->flags)) {
		if (used < tcp_snd_cwnd(tp)) {
			tp->snd_ssthresh = tcp_current_ssthresh(sk);
			tcp_snd_cwnd_set(tp, (tcp_snd_cwnd(tp) + used) / 2);
		}
		tp->snd_cwnd_used = 0;
	}
	tp->snd_cwnd_stamp = tcp_jiffies32;
}

/*
 * RFC 6298, section 2, as Linux has it: SRTT is kept times 8 and the deviation times 4, a
 * shorter round trip hardly counts as deviation, and RTTVAR falls only once a round trip.
 */
static void ss_tcp_update_rtt(struct sock *sk, u32 rtt_us)
{
	struct tcp_sock *tp = tcp_sk(sk);
	s32 error = rtt_us - (tp->srtt_us >> 3), change = abs(error) - (tp->mdev_us >> 2);

	if (unlikely(!tp->srtt_us)) {
		tp->srtt_us = rtt_us << 3;
		tp->mdev_us = rtt_us << 1;
		tp->mdev_max_us = tcp_rto_min_us(sk);
		tp->rttvar_us = 0;
		tp->rtt_seq = tp->snd_nxt;
	} else {
		tp->srtt_us = max(tp->srtt_us + error, 1U);
		tp->mdev_us += error < 0 && change > 0 ? change >> 3 : change;
	}
	tp->mdev_max_us = max(tp->mdev_max_us, tp->mdev_us);
	tp->rttvar_us = max(tp->rttvar_us, tp->mdev_max_us);
	/* Unlike TCP, we may not have looked for half the sequence space. */
	if (!between(tp->rtt_seq, tp->snd_una, tp->snd_nxt)) {
		tp->rttvar_us -= (tp->rttvar_us - tp->mdev_max_us) >> 2;
		tp->rtt_seq = tp->snd_nxt;
		tp->mdev_max_us = tcp_rto_min_us(sk);
	}
	inet_csk(sk)->icsk_rto = min_t(u32, __tcp_set_rto(tp), TCP_RTO_MAX);
}

static u32 ss_tcp_time_since(const struct tcp_sock *tp, u64 then_ns)
{
	return clamp_t(s64, tp->tcp_mstamp - div_u64(then_ns, NSEC_PER_USEC), 1, S32_MAX >> 4);
}

static void ss_tcp_sample_rtt(struct sock *sk, const struct ss_tcp_ack *ack, struct rate_sample *rs)
{
	u32 memory = READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_min_rtt_wlen) * HZ;
	struct tcp_sock *tp = tcp_sk(sk);

	rs->rtt_us = ss_tcp_time_since(tp, ack->last.left_ns);
	rs->is_ack_delayed = ack->packets == 1 && !ack->last.full &&
			     ack->last.rate.delivered + 1 == tp->delivered;
	if (rs->rtt_us <= tcp_min_rtt(tp) ||
	    (!rs->is_ack_delayed && tcp_jiffies32 - tp->rtt_min.s[0].t > memory))
		minmax_reset(&tp->rtt_min, tcp_jiffies32, rs->rtt_us);
	ss_tcp_update_rtt(sk, ss_tcp_time_since(tp, ack->first_left_ns));
}

/* What has been delivered since @burst left, in the longer of the times to send it and to hear. */
static void ss_tcp_sample_rate(struct tcp_sock *tp, const struct ss_tcp_burst *burst,
			       struct rate_sample *rs)
{
	tp->first_tx_mstamp = div_u64(burst->left_ns, NSEC_PER_USEC);
	rs->prior_mstamp = burst->rate.delivered_mstamp;
	rs->prior_delivered = burst->rate.delivered;
	rs->prior_delivered_ce = burst->rate.delivered_ce;
	rs->is_app_limited = burst->rate.is_app_limited;
	rs->last_end_seq = burst->end;
	rs->delivered = tp->delivered - rs->prior_delivered;
	rs->delivered_ce = (tp->delivered_ce - rs->prior_delivered_ce) & TCPCB_DELIVERED_CE_MASK;
	rs->snd_interval_us = tcp_stamp_us_delta(tp->first_tx_mstamp, burst->rate.first_tx_mstamp);
	rs->rcv_interval_us = tcp_stamp_us_delta(tp->tcp_mstamp, rs->prior_mstamp);
	if (max(rs->snd_interval_us, rs->rcv_interval_us) < tcp_min_rtt(tp))
		return;
	rs->interval_us = max(rs->snd_interval_us, rs->rcv_interval_us);
	/* For TCP_INFO. A program that had too little to send shows only a lower bound. */
	if (rs->is_app_limited && (u64)rs->delivered * tp->rate_interval_us <
				  (u64)tp->rate_delivered * rs->interval_us)
		return;
	tp->rate_delivered = rs->delivered;
	tp->rate_interval_us = rs->interval_us;
	tp->rate_app_limited = rs->is_app_limited;
}

/* The window each round trip, and the set margin. */
static void ss_tcp_update_pacing(struct sock *sk)
{
	const struct netns_ipv4 *ipv4 = &sock_net(sk)->ipv4;
	const struct tcp_sock *tp = tcp_sk(sk);
	u64 rate = (u64)max(tcp_snd_cwnd(tp), tp->packets_out) * tp->mss_cache *
		   (8 * USEC_PER_SEC / 100);

	rate *= tcp_snd_cwnd(tp) < tp->snd_ssthresh / 2 ?
		READ_ONCE(ipv4->sysctl_tcp_pacing_ss_ratio) :
		READ_ONCE(ipv4->sysctl_tcp_pacing_ca_ratio);
	WRITE_ONCE(sk->sk_pacing_rate, min_t(u64, div_u64(rate, tp->srtt_us ?: 1), ULONG_MAX));
}

/* Send buffer autotuning: a window in flight and as much again, or what the algorithm asks. */
static void ss_tcp_grow_sndbuf(struct sock *sk, const struct tcp_congestion_ops *ca)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u64 want = (u64)tcp_snd_cwnd(tp) * SKB_TRUESIZE(tp->mss_cache + MAX_TCP_HEADER);

	want *= ca->sndbuf_expand ? ca->sndbuf_expand(sk) : 2;
	want = min_t(u64, want, READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_wmem[2]));
	if (want > sk->sk_sndbuf && !(sk->sk_userlocks & SOCK_SNDBUF_LOCK) &&
	    !tcp_under_memory_pressure(sk))
		WRITE_ONCE(sk->sk_sndbuf, want);
}

static void ss_tcp_tell_algorithm(struct sock *sk, const struct rate_sample *rs)
{
	const struct tcp_congestion_ops *ca = inet_csk(sk)->icsk_ca_ops;
	struct tcp_sock *tp = tcp_sk(sk);

	if (ca->pkts_acked)
		ca->pkts_acked(sk, &(struct ack_sample) {
			.pkts_acked = rs->acked_sacked,
			.rtt_us = rs->rtt_us,
			.in_flight = tp->mss_cache * max(rs->delivered, 0),
		});
	if (ca->in_ack_event)
		ca->in_ack_event(sk, CA_ACK_WIN_UPDATE);
	if (ca->cong_control) {
		ss_cong_control(ca, sk, tp->snd_una, SS_TCP_ACK_ADVANCED, rs);
	} else {
		ca->cong_avoid(sk, tp->snd_una, rs->acked_sacked);
		tp->snd_cwnd_stamp = tcp_jiffies32;
		ss_tcp_update_pacing(sk);
	}
	ss_tcp_grow_sndbuf(sk, ca);
}

void ss_tcp_learn(struct ss_session *s, const struct ss_tcp_ack *ack)
{
	struct rate_sample rs = {
		.delivered = -1,
		.interval_us = -1,
		.rtt_us = -1,
		.acked_sacked = ack->packets,
		.prior_in_flight = ack->prior_in_flight,
	};
	struct tcp_sock *tp = tcp_sk(s->sk);

	ss_tcp_read_clock(tp);
	if (tp->app_limited && after(tp->delivered, tp->app_limited))
		tp->app_limited = 0;
	tp->delivered_mstamp = tp->tcp_mstamp;
	if (ack->last.timed)
		ss_tcp_sample_rtt(s->sk, ack, &rs);
	if (ack->last.rate.delivered_mstamp)
		ss_tcp_sample_rate(tp, &ack->last, &rs);
	/* The algorithm looks for the flight in the socket, whose queue is empty. */
	swap(tp->packets_out, ss_tcp(s)->packets_out);
	ss_tcp_tell_algorithm(s->sk, &rs);
	swap(tp->packets_out, ss_tcp(s)->packets_out);
}
