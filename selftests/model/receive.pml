/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Every byte that arrived is read once and in order, by the program or by another
 * process with the same socket, whenever the session is recalled or grown and
 * wherever the program stops or dies.
 */
#include "state.pml"

/* Shared with the program */
byte rx_produced;

/* TCP's. The receive queue holds the bytes after copied_seq, up to rcv_nxt. */
byte copied_seq, rcv_nxt;

byte taken;		/* by either reader */

inline take(value)
{
	taken++;
	assert(value == taken)
}

inline export()
{
	do
	:: copied_seq < rcv_nxt -> copied_seq++; at(slot, head) = copied_seq; head++
	:: else -> break
	od;
	skip
}

inline publish()
{
	rx_produced = head	/* (D) */
}

inline reclaim()
{
	tail = word[slot]	/* (E) */
}

/* In front of whatever TCP has queued since the freeze. */
inline import()
{
	for (i : 1 .. head - tail) {
		assert(at(slot, head - i) == copied_seq);
		copied_seq--
	}
	i = 0
}

inline service()
{
	reclaim()
}

#include "session.pml"

inline receive_from_ring()
{
	atomic { from = word[mine]; has_slot = !gone[mine] }			/* (A) */
	if
	:: has_slot && rx_produced > from ->					/* (B) */
		value = at(mine, from);
		atomic {
			if
			:: may_commit(from) -> word[mine] = from + 1; take(value)	/* (C) */
			:: else -> has_slot = false
			fi
		}
	:: else
	fi;
	d_step { from = 0; value = 0 }
}

inline receive_from_kernel()
{
	recall();
	d_step {
		if
		:: copied_seq < rcv_nxt -> copied_seq++; take(copied_seq)
		:: else
		fi
	}
}

/* As poll answers. */
#define readable	(copied_seq < rcv_nxt || state != IN_KERNEL && word[slot] < head)

active proctype program() provided (running || in_call)
{
	byte i, from, value;

	do
	:: !has_slot && migrations < MIGRATIONS && rcv_nxt - copied_seq <= SMALL ->
		migrate(rcv_nxt - copied_seq <= SMALL, tail)
	:: has_slot && !mine -> migrate(rcv_nxt - copied_seq <= SMALL, tail)
	:: has_slot && readable -> receive_from_ring()
	:: !has_slot && readable -> call_begin(); receive_from_kernel(); call_end()
	od
}

/* A child that inherited the socket, and has no session. */
active proctype heir()
{
	byte i;

	do
	:: readable -> lock_sock(); receive_from_kernel(); locked = false
	od
}

inline input()
{
	if
	:: head - tail == size(slot) -> reclaim()
	:: else
	fi;
	if
	:: head - tail < size(slot) ->
		at(slot, head) = rcv_nxt + 1;
		d_step { head++; publish(); rcv_nxt++; copied_seq++ }
	:: else -> freeze(); rcv_nxt++
	fi
}

/* Arrivals, and the work item that imports. */
active proctype kernel()
{
	byte i;

	do
	:: atomic { !locked && rcv_nxt < BYTES -> locked = true }
		if
		:: state == MIGRATED -> input()
		:: else -> rcv_nxt++
		fi;
		locked = false
	:: atomic { !locked && state == FROZEN -> locked = true }
		recall();
		locked = false
	:: timeout ->
		assert(taken == BYTES);
		break
	od
}
