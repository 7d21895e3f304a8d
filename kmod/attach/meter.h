/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sums the traffic of sockets, whether or not they have sessions. Each has a mark of how much
 * has been added, so it may be shown any number of times. None of this sleeps, but the last two.
 */
#ifndef SS_METER_H
#define SS_METER_H

#include <linux/hashtable.h>
#include <linux/siphash.h>

#include "control/control.h"

#define SS_METER_BITS	12

/* As in struct splitstack_trial. */
enum ss_count { SS_BYTES, SS_CARRIED, SS_SHORTCUT, SS_KERNEL_CALLS, SS_KERNEL_BYTES, SS_COUNTS };

struct ss_meter {
	siphash_key_t key;	/* so that no program can choose its sockets' chain */
	spinlock_t lock;	/* guards the rest; it comes after any socket's or session's */
	u64 sum[SS_COUNTS];
	DECLARE_HASHTABLE(marks, SS_METER_BITS);
};

void ss_meter_init(struct ss_meter *meter);
/* A descriptor has @sk, whose session may be NULL. False if memory is short. */
bool ss_meter_see(struct ss_meter *meter, struct sock *sk, struct ss_session *s);
/* These tell of any socket's end. One that has never been seen counts only if it is @ours. */
void ss_meter_end_session(struct ss_meter *meter, struct ss_session *s, bool ours);
void ss_meter_end_connection(struct ss_meter *meter, const struct sock *sk, bool ours);
/* Forgets the sockets that have not been seen since the last reading. */
void ss_meter_read(struct ss_meter *meter, struct splitstack_trial *to);
void ss_meter_clear(struct ss_meter *meter);

/* An unmarked connection is counted as it leaves these states, and so gets no mark after. */
static inline bool ss_meter_state_is_open(int state)
{
	return state == TCP_ESTABLISHED || state == TCP_CLOSE_WAIT;
}

#endif
