// SPDX-License-Identifier: GPL-2.0
/* How much of TCP's memory the rings may have, and of the receive buffer after a recall. */
#include "core/charge.h"
#include "tcp/tcp.h"

/*
 * Much of a session's charge is for bytes that may never be sent. So sessions keep to half
 * of the level at which TCP starts to economise, and never put other sockets under pressure.
 */
bool ss_tcp_charge_to(struct ss_session *s, u32 needed)
{
	/* Each CPU holds back a part of the count, which can leave it below zero. */
	long pages = max(atomic_long_read(s->sk->sk_prot->memory_allocated), 0L) +
		     sk_mem_pages(needed - min(needed, s->charged));

	return pages <= sk_prot_mem_limits(s->sk, 0) / 2 && !tcp_under_memory_pressure(s->sk) &&
	       ss_charge_set(s, needed);
}

/* Charges for what the rings hold and for @arriving more. False if the session is to go. */
bool ss_tcp_charge(struct ss_session *s, u32 arriving)
{
	const struct ss_slot *slot = ss_session_slot(s);

	/* One spare page keeps a ring's short messages off this path. */
	return ss_tcp_charge_to(s, ss_tcp_charge_needed(s, slot) +
				   (arriving ?: !ss_slot_is_bare(slot)));
}

/* The part of a received buffer that its socket's sk_rmem_alloc leaves out. */
#define ss_tcp_uncounted(skb)	((skb)->priority)

static void ss_tcp_free_uncounted(struct sk_buff *skb)
{
	struct sock *sk = skb->sk;

	atomic_add(ss_tcp_uncounted(skb), &sk->sk_rmem_alloc);
	sock_rfree(skb);
	/* TCP may have copied it, to compact the queue. */
	ss_tcp_keep_window(sk, TCP_SKB_CB(skb)->end_seq);
}

/*
 * The peer may fill the window that it has been offered. TCP drops what then exceeds the
 * receive buffer, and the peer backs off for as long as the reader pauses. A ring has no
 * overhead and a channel takes no window, so their bytes, which are those before @end,
 * count against the buffer only as far as leaves the window its room. All stay charged.
 */
void ss_tcp_keep_window(struct sock *sk, u32 end)
{
	struct sk_buff *skb;

	skb_queue_walk(&sk->sk_receive_queue, skb) {
		s64 lacking = (s64)tcp_receive_window(tcp_sk(sk)) - tcp_space(sk);

		if (lacking <= 0 || after(TCP_SKB_CB(skb)->end_seq, end))
			return;
		if (skb->destructor != ss_tcp_free_uncounted)
			ss_tcp_uncounted(skb) = 0;
		skb->destructor = ss_tcp_free_uncounted;
		lacking = DIV_ROUND_UP_ULL(lacking * sk->sk_rcvbuf, max(tcp_full_space(sk), 1));
		lacking = min_t(s64, lacking, skb->truesize - ss_tcp_uncounted(skb));
		ss_tcp_uncounted(skb) += lacking;
		atomic_sub(lacking, &sk->sk_rmem_alloc);
	}
}
