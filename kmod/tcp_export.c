// SPDX-License-Identifier: GPL-2.0
/* Taking a connection over from the kernel, which must have nothing left to send. */
#include "compat.h"
#include "tcp.h"

enum splitstack_reason ss_tcp_obstacle(const struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	if (sk->sk_state != TCP_ESTABLISHED || sk->sk_shutdown)
		return SPLITSTACK_REASON_STATE;
	if (ss_sock_has_error(sk))
		return SPLITSTACK_REASON_ERROR;
	if (!RB_EMPTY_ROOT(&tp->out_of_order_queue))
		return SPLITSTACK_REASON_LOSS;
	if (tp->packets_out || tp->write_seq != tp->snd_nxt)
		return SPLITSTACK_REASON_QUEUED;
	if (inet_csk(sk)->icsk_ca_state != TCP_CA_Open ||
	    (tp->ecn_flags & (TCP_ECN_QUEUE_CWR | TCP_ECN_DEMAND_CWR)))
		return SPLITSTACK_REASON_CONGESTION;
	if (tp->urg_data)
		return SPLITSTACK_REASON_SEGMENT;
	return ss_tcp_has_socket_option(sk) ? SPLITSTACK_REASON_OPTION : SPLITSTACK_REASON_NONE;
}

/* Options that change only through a trap, which recalls. */
static bool ss_tcp_has_kernel_option(struct sock *sk)
{
	const struct tcp_sock *tp = tcp_sk(sk);

	if (sk->sk_family == AF_INET6 && (inet6_sk(sk)->min_hopcount || inet6_sk(sk)->rxopt.all))
		return true;
	return sk->sk_rcvlowat != 1 || inet_sk(sk)->min_ttl || tp->repair || tp->recvmsg_inq ||
	       tp->tcp_tx_delay || ss_tcp_is_signed(tp) || inet_csk(sk)->icsk_mtup.enabled > 0;
}

enum splitstack_reason ss_tcp_refusal(struct sock *sk, const struct ss_slot *slot)
{
	enum splitstack_reason reason = ss_tcp_obstacle(sk);
	const struct tcp_sock *tp = tcp_sk(sk);

	if (reason)
		return reason;
	if (inet_csk(sk)->icsk_ulp_ops || tp->bpf_sock_ops_cb_flags)
		return SPLITSTACK_REASON_POLICY;
	if (ss_tcp_has_kernel_option(sk))
		return SPLITSTACK_REASON_OPTION;
	if (tp->snd_una != tp->snd_nxt || !tcp_rtx_and_write_queues_empty(sk))
		return SPLITSTACK_REASON_QUEUED;
	if (tp->rx_opt.dsack || tp->rx_opt.num_sacks)
		return SPLITSTACK_REASON_LOSS;
	/* A window below the peer's segment size would stall it. */
	if (tp->rcv_nxt - tp->copied_seq > slot->rx.size || ss_tcp_ring_window(slot) < tp->advmss)
		return SPLITSTACK_REASON_RING;
	/* An import could not count on getting its memory. */
	if (tcp_under_memory_pressure(sk))
		return SPLITSTACK_REASON_MEMORY;
	return SPLITSTACK_REASON_NONE;
}

static int ss_tcp_export_unread(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
				size_t len)
{
	struct ss_slot *slot = desc->arg.data;

	if (len > ss_ring_room(&slot->rx) ||
	    skb_copy_bits(skb, offset, ss_ring_at(&slot->rx, slot->rx.head), len))
		return -EFAULT;
	ss_slot_deliver(slot, len);
	return len;
}

void ss_tcp_export(struct ss_session *s)
{
	struct ss_slot *slot = ss_session_slot(s);
	read_descriptor_t unread = { .arg.data = slot, .count = 1 };
	struct sock *sk = s->sk;
	struct tcp_sock *tp = tcp_sk(sk);

	tcp_read_sock(sk, &unread, ss_tcp_export_unread);
	if (tp->copied_seq != tp->rcv_nxt)	/* it is in a device's memory */
		ss_session_freeze(s, SPLITSTACK_REASON_OPTION);

	s->tcp = (struct ss_tcp) {
		.tx_base = tp->snd_nxt,
		.lap_end = slot->rx.head + ss_tcp_full_window(sk, slot),
		.lap_start_us = tcp_clock_us(),
		.owed_at = jiffies,
		.tick = tcp_jiffies32 - 1,
		.segs_in = tp->segs_in,
	};
	tp->snd_sml = tp->snd_una;
	tp->tlp_high_seq = 0;
	inet_csk(sk)->icsk_ack.pending = 0;	/* the watchdog sends it instead */
	sk->sk_backlog_rcv = ss_tcp_backlog_rcv;
	atomic_inc(&s->net->filtered);
}
