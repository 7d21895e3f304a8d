// SPDX-License-Identifier: GPL-2.0
/* How much of TCP's memory the rings may have. See charge.h. */
#include "charge.h"
#include "tcp.h"

/*
 * Much of a session's charge is for bytes that may never be sent. So sessions keep to half
 * of the level at which TCP starts to economise, and never put other sockets under pressure.
 */
bool ss_tcp_can_spare(const struct sock *sk, u32 bytes)
{
	long pages = atomic_long_read(sk->sk_prot->memory_allocated) + sk_mem_pages(bytes);

	return pages <= sk_prot_mem_limits(sk, 0) / 2 && !tcp_under_memory_pressure(sk);
}

/* Charges for what the rings hold and for @arriving more. False if the session is to go. */
bool ss_tcp_charge(struct ss_session *s, u32 arriving)
{
	/* One spare page keeps short messages off this path. */
	u32 needed = ss_tcp_charge_needed(ss_session_slot(s)) + max(arriving, 1U);

	return ss_tcp_can_spare(s->sk, needed - min(needed, s->charged)) &&
	       ss_charge_set(s, needed);
}
