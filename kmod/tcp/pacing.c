// SPDX-License-Identifier: GPL-2.0
/* How large a burst is, and when it may leave: pacing, and TCP small queues. */
#include "core/table.h"
#include "tcp/tcp.h"

#define SS_TCP_GSO_MAX	(GSO_LEGACY_MAX_SIZE - MAX_TCP_HEADER - 1)

/* The segments for a millisecond at the pacing rate, and more the shorter the path is. */
u32 ss_tcp_burst_segments(struct sock *sk)
{
	const struct tcp_congestion_ops *ca = inet_csk(sk)->icsk_ca_ops;
	const struct netns_ipv4 *ipv4 = &sock_net(sk)->ipv4;
	u32 mss = tcp_sk(sk)->mss_cache;
	u32 most = min3(sk->sk_gso_max_size, sk->sk_gso_max_segs * mss, (u32)SS_TCP_GSO_MAX);
	u32 halvings = tcp_min_rtt(tcp_sk(sk)) >> READ_ONCE(ipv4->sysctl_tcp_tso_rtt_log);
	u32 least = ca->min_tso_segs ? ca->min_tso_segs(sk) :
				       READ_ONCE(ipv4->sysctl_tcp_min_tso_segs);
	u64 bytes = READ_ONCE(sk->sk_pacing_rate) >> READ_ONCE(sk->sk_pacing_shift);

	bytes += sk->sk_gso_max_size >> min(halvings, 31U);
	return max((u32)clamp_t(u64, bytes, min(least * mss, most), most) / mss, 1U);
}

/*
 * The windows have @room for less than a burst, and more than that is waiting. Is the next
 * acknowledgment so near that it is better to let it widen them?
 */
bool ss_tcp_should_defer(const struct ss_session *s, u32 room)
{
	u32 share = READ_ONCE(sock_net(s->sk)->ipv4.sysctl_tcp_tso_win_divisor);
	const struct ss_tcp_burst *oldest = ss_tcp_flight(s)->oldest;
	const struct tcp_sock *tp = tcp_sk(s->sk);
	u64 rtt_ns = (u64)tp->srtt_us * (NSEC_PER_USEC / 8);
	u32 window = min_t(u64, tp->snd_wnd, (u64)tcp_snd_cwnd(tp) * tp->mss_cache);

	if (!oldest || tp->tcp_clock_cache > tp->tcp_wstamp_ns + NSEC_PER_MSEC ||
	    (share ? room >= window / share : room > tcp_max_tso_deferred_mss(tp) * tp->mss_cache))
		return false;
	return oldest->left_ns + rtt_ns <= tp->tcp_clock_cache +
					   min_t(u64, rtt_ns / 2, NSEC_PER_MSEC);
}

/* A burst of @len bytes has left, @late_ns after it could have. Says when the next may. */
void ss_tcp_pace(struct sock *sk, u32 len, u64 late_ns)
{
	unsigned long rate = READ_ONCE(sk->sk_pacing_rate);
	struct tcp_sock *tp = tcp_sk(sk);
	u64 gap_ns;

	/* As in TCP, a connection's first segments are not paced. */
	if (!rate || rate == ~0UL || tp->data_segs_out < TCP_INIT_CWND)
		return;
	gap_ns = div64_ul((u64)len * NSEC_PER_SEC, rate);
	tp->tcp_wstamp_ns += gap_ns - min(gap_ns / 2, late_ns);
}

enum hrtimer_restart ss_tcp_pacer_fire(struct hrtimer *timer)
{
	const struct ss_tcp_flight *flight = container_of(timer, struct ss_tcp_flight, pacer);
	struct ss_session *s = __ss_table_find(flight->sk);

	/* The socket may have gone, and another have its address. */
	if (s && s->proto->is_stream)
		ss_tcp_resume(s);
	return HRTIMER_NORESTART;
}

static void ss_tcp_start_pacer(struct ss_tcp_flight *flight, u64 ns)
{
	if (!hrtimer_is_queued(&flight->pacer))
		hrtimer_start(&flight->pacer, ns_to_ktime(ns), HRTIMER_MODE_ABS_PINNED_SOFT);
}

/* Has a step follow this bottom half, unless pacing awaits one anyway. */
void ss_tcp_resume_soon(struct ss_session *s)
{
	ss_tcp_start_pacer(ss_tcp_flight(s), 0);
}

/* With a burst or none in flight the device may be waiting for more, to finish them together. */
static bool ss_tcp_queue_is_long(const struct ss_session *s, u32 len)
{
	const struct ss_tcp_burst *oldest = ss_tcp_flight(s)->oldest;
	const struct sock *sk = s->sk;
	unsigned long limit = READ_ONCE(sk->sk_pacing_rate) >> READ_ONCE(sk->sk_pacing_shift);

	limit = max_t(unsigned long, limit, 2 * SKB_TRUESIZE(len + MAX_TCP_HEADER));
	if (sk->sk_pacing_status == SK_PACING_NONE)
		limit = min_t(unsigned long, limit,
			      READ_ONCE(sock_net(sk)->ipv4.sysctl_tcp_limit_output_bytes));
	return oldest && oldest->next && sk_wmem_alloc_get(sk) > limit;
}

/* Is it too soon for a burst of @len bytes? The session then resumes by itself. */
bool ss_tcp_must_wait(struct ss_session *s, u32 len)
{
	const struct tcp_sock *tp = tcp_sk(s->sk);

	if (tcp_needs_internal_pacing(s->sk) && tp->tcp_wstamp_ns > tp->tcp_clock_cache) {
		ss_tcp_start_pacer(ss_tcp_flight(s), tp->tcp_wstamp_ns);
		return true;
	}
	if (!ss_tcp_queue_is_long(s, len))
		return false;
	/* Without this flag, sock_wfree() reports each packet that the device has finished. */
	sock_reset_flag(s->sk, SOCK_USE_WRITE_QUEUE);
	smp_mb(); /* if this misses the very last report, an acknowledgment stands in for it */
	return ss_tcp_queue_is_long(s, len);
}

/* A report may come under any lock, so the timer acts on it. */
void ss_tcp_write_space(struct sock *sk)
{
	struct ss_tcp_flight *flight;
	struct ss_session *s;

	if (sock_flag(sk, SOCK_USE_WRITE_QUEUE)) {
		ss_native(sk)->write_space(sk);
		return;
	}
	rcu_read_lock();
	s = __ss_table_find(sk);
	flight = s ? rcu_dereference(ss_tcp(s)->flight) : NULL;
	if (flight)
		ss_tcp_start_pacer(flight, 0);
	rcu_read_unlock();
}
