/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every byte that send accepted is delivered once and in order, whenever the
 * session is recalled or grown and wherever the program stops or dies. There is
 * no watchdog here, so a doorbell that is wrongly skipped strands its bytes.
 */
#include "state.pml"

#define MSS		2
#define WINDOW		3

#define lead(a, b)	(a > b -> a - b : 0)

/* Shared with the program */
byte tx_acked, tx_sent, tx_small;
bool nodelay;

/* The module's, as positions */
byte sent, small;

/* TCP's, as offsets in the stream */
byte snd_una, snd_nxt, write_seq, base;

byte accepted;		/* by calls that have returned */

inline tcp_write(value)
{
	write_seq++;
	assert(value == write_seq)
}

inline export()
{
	base = snd_nxt;
	sent = 0;
	small = 0
}

inline publish()
{
	tx_acked = tail;
	tx_sent = sent;
	tx_small = small
}

inline reclaim()
{
#ifdef FAULT_NO_BARRIER
	head = word[slot];
	d_step { tail = snd_una - base; tx_acked = tail }
#else
	d_step { tail = snd_una - base; tx_acked = tail }	/* (D), (G) */
	head = word[slot]					/* (E) */
#endif
}

/* What was in flight may be sent again, so it too must still be in the ring. */
inline import()
{
	write_seq = snd_una;
	for (i : tail .. head - 1) {
		tcp_write(at(slot, i))
	}
	i = 0
}

inline next_len()
{
	n = WINDOW - (sent - tail);
	if
	:: head - sent <= n && (nodelay || small <= tail) -> n = head - sent
	:: else -> n = (head - sent < n -> head - sent : n) / MSS * MSS
	fi
}

inline service()
{
	reclaim();
	d_step {
		next_len();
		for (i : 1 .. n) {
			snd_nxt++;
			assert(at(slot, sent) == snd_nxt);
			sent++
		}
		small = (n % MSS -> sent : small);
		write_seq = snd_nxt;
		tx_small = small;
		i = 0;
		n = 0
	}
	tx_sent = sent
}

#include "session.pml"

/* tcp_needs_doorbell(), for a socket that is not corked */
inline doorbell_if_needed(from, to)
{
	seen_sent = tx_sent;
	seen_acked = tx_acked;
	d_step {
		if
		:: seen_sent <= seen_acked -> ring = true
		:: seen_sent > seen_acked && lead(from, seen_sent) >= MSS -> ring = false
		:: else -> ring = lead(to, seen_sent) >= MSS || nodelay ||
				  tx_small <= seen_acked || tx_small > seen_sent
		fi;
		seen_sent = 0;
		seen_acked = 0
	}
	if
	:: ring ->
		call_begin();
		if
		:: state == MIGRATED -> service()
		:: else
		fi;
		call_end()
	:: else
	fi
}

inline send_to_ring()
{
	atomic { from = word[mine]; has_slot = !gone[mine] }			/* (A) */
	if
	:: has_slot && from + count - tx_acked <= size(mine) ->			/* (B) */
		at(mine, from) = accepted + 1;
		at(mine, from + count - 1) = accepted + count;
		if
		:: atomic { may_commit(from) -> word[mine] = from + count }	/* (C) */
			doorbell_if_needed(from, from + count);
			done = true
		:: atomic { !may_commit(from) -> has_slot = false }
		fi
	:: else
	fi
}

inline send_to_kernel()
{
	call_begin();
	recall();
	d_step {
		for (i : 1 .. count) {
			tcp_write(accepted + i)
		}
		i = 0
	}
	call_end()
}

active proctype program() provided (running || in_call)
{
	byte i, n, count, from, seen_sent, seen_acked;
	bool ring, done;

	if
	:: nodelay = true
	:: nodelay = false
	fi;
	do
	:: accepted < BYTES ->
		if
		:: !has_slot || !mine -> migrate(snd_una == write_seq, head)
		:: skip
		fi;
		if
		:: count = 1
		:: accepted + 2 <= BYTES -> count = 2
		fi;
		if
		:: has_slot -> send_to_ring()
		:: else
		fi;
		if
		:: !done -> send_to_kernel()
		:: else
		fi;
		d_step { accepted = accepted + count; count = 0; from = 0; ring = false; done = false }
	:: else -> break
	od
}

/* Acknowledgements, the kernel's own sending, and the work item that imports. */
active proctype kernel()
{
	byte i, n;

	do
	:: atomic { !locked && snd_una < snd_nxt -> locked = true; snd_una++ }
		if
		:: state == MIGRATED -> service()
		:: else
		fi;
		locked = false
	:: d_step { !locked && state == IN_KERNEL && snd_nxt < write_seq -> snd_nxt = write_seq }
	:: atomic { !locked && state == FROZEN -> locked = true }
		recall();
		locked = false
	:: timeout ->
		assert(snd_una >= accepted && (accepted == BYTES || !running));
		break
	od
}
