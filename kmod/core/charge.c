// SPDX-License-Identifier: GPL-2.0
#include "core/charge.h"

/* With bottom halves off, a full cgroup neither reclaims nor kills for it. */
static bool ss_charge_schedule(struct sock *sk, int bytes, int kind)
{
	bool granted;

	local_bh_disable();
	granted = __sk_mem_schedule(sk, bytes, kind);
	local_bh_enable();
	return granted;
}

/* Makes the session's charge @bytes, in whole pages. False if a higher one is refused. */
bool ss_charge_set(struct ss_session *s, u32 bytes)
{
	int more = PAGE_ALIGN(bytes) - s->charged;

	if (more > 0 && (!ss_quota_socket_has_room(s->sk, more) ||
			 !ss_charge_schedule(s->sk, more, SK_MEM_RECV)))
		return false;
	sk_forward_alloc_add(s->sk, -more);
	if (more < 0)
		__sk_mem_reclaim(s->sk, -more);
	s->charged += more;
	return true;
}

/*
 * Gives a TCP socket @bytes to spend, whatever the limits say. sk_forced_mem_schedule()
 * is not exported, but a stream is never refused a charge that fills its send buffer.
 */
void ss_charge_force(struct sock *sk, int bytes)
{
	int lacking = bytes - sk->sk_forward_alloc, sndbuf = sk->sk_sndbuf;

	if (lacking <= 0)
		return;
	/* The kernel keeps a send buffer at these two sizes at least. */
	lacking = max3(lacking, (int)SOCK_MIN_SNDBUF, sk_unused_reserved_mem(sk));
	WRITE_ONCE(sk->sk_sndbuf, SOCK_MIN_SNDBUF);
	WARN_ON_ONCE(!ss_charge_schedule(sk, lacking, SK_MEM_SEND));
	WRITE_ONCE(sk->sk_sndbuf, sndbuf);
}
