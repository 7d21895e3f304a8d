/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kernel's UDP receives as ever, so SO_REUSEPORT, multicast, filters and
 * reassembly all apply. The RX ring is the head of the socket's queue, and the
 * queue is the ring's overflow.
 */
#ifndef SS_UDP_H
#define SS_UDP_H

#include <net/udp.h>

#include "compat.h"
#include "session.h"

extern const struct ss_proto ss_udp_proto;

static inline u32 ss_udp_record_size(u32 len)
{
	return ALIGN(sizeof(struct splitstack_datagram) + len, SPLITSTACK_DATAGRAM_ALIGN);
}

/*
 * The payload length of the record at @pos, or -1 if there is no whole record
 * before @end. The program can write to the ring, so read it only here.
 */
static inline s32 ss_udp_record_len(const struct ss_ring *ring, u32 pos, u32 end)
{
	const struct splitstack_datagram *record = ss_ring_at(ring, pos);
	u32 len = READ_ONCE(record->len);

	return len <= U16_MAX && ss_udp_record_size(len) <= end - pos ? len : -1;
}

static inline void ss_udp_count(struct sock *sk, bool ipv4, int item)
{
	SNMP_INC_STATS(__UDPX_MIB(sk, ipv4), item);
}

/* udp_import.c */
void ss_udp_import(struct ss_session *s);

/* udp_input.c */
void ss_udp_reclaim(struct ss_session *s);
void ss_udp_fill(struct ss_session *s);
void ss_udp_data_ready(struct sock *sk);

/* udp_output.c */
bool ss_udp_output(struct ss_session *s, struct msghdr *msg, size_t len, int *result);

/* udp_socket.c */
enum splitstack_reason ss_udp_obstacle(const struct sock *sk);
__poll_t ss_udp_poll(struct file *file, struct socket *sock, poll_table *wait);
int ss_udp_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg);
int ss_udp_sendmsg(struct socket *sock, struct msghdr *msg, size_t len);
int ss_udp_recvmsg(struct socket *sock, struct msghdr *msg, size_t len, int flags);

#endif
