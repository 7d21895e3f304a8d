// SPDX-License-Identifier: GPL-2.0
/*
 * The data in flight: how much there may be, and what its acknowledgment
 * teaches. The window grows through the socket's own algorithm; whatever would
 * shrink it is a recall.
 */
#include "tcp/tcp.h"

/* RFC 2861, section 3: an idle sender's window halves for each timeout that has passed. */
static void ss_tcp_restart_after_idle(struct sock *sk, u32 idle)
{
	struct tcp_sock *tp = tcp_sk(sk);
	u32 halvings = min(idle / inet_csk(sk)->icsk_rto, 31U), cwnd = tcp_snd_cwnd(tp);

	if (!READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_slow_start_after_idle) ||
	    inet_csk(sk)->icsk_ca_ops->cong_control)
		return;
	tcp_ca_event(sk, CA_EVENT_CWND_RESTART);
	tp->snd_ssthresh = tcp_current_ssthresh(sk);
	tcp_snd_cwnd_set(tp, max(cwnd >> halvings, min_t(u32, cwnd, TCP_INIT_CWND)));
	tp->snd_cwnd_stamp = tcp_jiffies32;
	tp->snd_cwnd_used = 0;
}

/* Data is about to leave after a pause, and none is in flight. */
void ss_tcp_flight_start(struct ss_session *s)
{
	u32 idle = tcp_jiffies32 - tcp_sk(s->sk)->lsndtime;

	if (idle > inet_csk(s->sk)->icsk_rto)
		ss_tcp_restart_after_idle(s->sk, idle);
	tcp_ca_event(s->sk, CA_EVENT_TX_START);
	tcp_sk(s->sk)->lsndtime = tcp_jiffies32;
}

/*
 * TCP heeds an echoed congestion mark only with packets in its queue, which is
 * empty until the import. So do that for it: RFC 3168, section 6.1.2. @len
 * is the whole segment's.
 */
void ss_tcp_heed_echo(struct sock *sk, const struct tcphdr *th, u32 len)
{
	u32 seq = ntohl(th->seq), end = seq + len - th->doff * 4 + th->fin;
	const struct tcp_sock *tp = tcp_sk(sk);

	if (!th->ack || th->syn || th->rst || !tcp_ecn_mode_any(tp))
		return;
	if (tp->snd_una != tp->snd_nxt && between(ntohl(th->ack_seq), tp->snd_una, tp->snd_nxt) &&
	    !before(end, tp->rcv_wup) && !after(seq, tp->rcv_nxt + tcp_receive_window(tp)))
		tcp_enter_cwr(sk);
}

/* RFC 6298, section 2. The kernel keeps SRTT times 8 and RTTVAR times 4. */
static void ss_tcp_update_rtt(struct sock *sk, u32 rtt_us)
{
	struct tcp_sock *tp = tcp_sk(sk);
	s32 error = rtt_us - (tp->srtt_us >> 3);

	if (!tp->srtt_us) {
		tp->srtt_us = rtt_us << 3;
		tp->mdev_us = rtt_us << 1;
	} else {
		tp->srtt_us = max(tp->srtt_us + error, 1U);
		tp->mdev_us += abs(error) - (tp->mdev_us >> 2);
	}
	tp->rttvar_us = max(tp->mdev_us, tcp_rto_min_us(sk));
	inet_csk(sk)->icsk_rto = min_t(u32, __tcp_set_rto(tp), TCP_RTO_MAX);
}

/* The round trip that an acknowledgment up to @pos completes, or -1. */
static s32 ss_tcp_take_rtt(struct ss_session *s, u32 pos)
{
	struct tcp_sock *tp = tcp_sk(s->sk);
	s32 rtt_us;

	if (!ss_tcp(s)->rtt_start_us || before(pos, ss_tcp(s)->rtt_end))
		return -1;
	ss_tcp_read_clock(tp);
	rtt_us = clamp_t(s64, tp->tcp_mstamp - ss_tcp(s)->rtt_start_us, 1, S32_MAX >> 4);
	ss_tcp(s)->rtt_start_us = 0;
	ss_tcp_update_rtt(s->sk, rtt_us);
	return rtt_us;
}

/* The fq qdisc paces by this: the window each round trip, and the set margin. */
static void ss_tcp_update_pacing(struct sock *sk)
{
	const struct netns_ipv4 *ipv4 = &sock_net(sk)->ipv4;
	const struct tcp_sock *tp = tcp_sk(sk);
	u64 rate = (u64)tcp_snd_cwnd(tp) * tp->mss_cache * (8 * USEC_PER_SEC / 100);

	rate *= tcp_snd_cwnd(tp) < tp->snd_ssthresh / 2 ?
		READ_ONCE(ipv4->sysctl_tcp_pacing_ss_ratio) :
		READ_ONCE(ipv4->sysctl_tcp_pacing_ca_ratio);
	WRITE_ONCE(sk->sk_pacing_rate, min_t(u64, div_u64(rate, tp->srtt_us ?: 1), ULONG_MAX));
}

/* Send buffer autotuning: a window in flight and as much again, in the kernel's units. */
static void ss_tcp_grow_sndbuf(struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);
	u64 want = 2ULL * tcp_snd_cwnd(tp) * SKB_TRUESIZE(tp->mss_cache + MAX_TCP_HEADER);

	want = min_t(u64, want, READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_wmem[2]));
	if (want > sk->sk_sndbuf && !(sk->sk_userlocks & SOCK_SNDBUF_LOCK) &&
	    !tcp_under_memory_pressure(sk))
		WRITE_ONCE(sk->sk_sndbuf, want);
}

void ss_tcp_learn(struct ss_session *s, const struct ss_slot *slot, u32 acked, u32 packets)
{
	const struct tcp_congestion_ops *ca = inet_csk(s->sk)->icsk_ca_ops;
	struct ack_sample sample = {
		.pkts_acked = packets,
		.rtt_us = ss_tcp_take_rtt(s, slot->tx.tail + acked),
		.in_flight = ss_tcp_in_flight(slot),
	};
	struct sock *sk = s->sk;

	if (ss_tcp_algorithm_needs_samples(sk))
		return;
	if (ca->pkts_acked)
		ca->pkts_acked(sk, &sample);
	if (packets && tcp_is_cwnd_limited(sk)) {
		ca->cong_avoid(sk, tcp_sk(sk)->snd_una, packets);
		tcp_sk(sk)->snd_cwnd_stamp = tcp_jiffies32;
		ss_tcp_grow_sndbuf(sk);
	}
	ss_tcp_update_pacing(sk);
}
