/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session that serves real calls, from one thread that uses its rings and one that
 * cannot. Every byte that a send accepted leaves once and in order, every byte that arrived
 * is read once and in order, and a short read leaves none behind without a new edge. That
 * holds whenever the session is promoted or recalled. Define SENDING for the first of these.
 *
 * Each access to shared memory is a step of its own, as in session.pml.
 */
#define BYTES	4
#define SIZE	2	/* of a ring */

mtype = { BARE, RINGS, FROZEN, IN_KERNEL };

/* Shared with the program */
byte ring[SIZE], word;
bool gone, closed = true;

/* The module's */
mtype state = BARE;
byte head, tail;
bool locked;

#define serves		(state == BARE || state == RINGS)
#define lock_sock()	atomic { !locked -> locked = true }
#define may_commit(seen)	(!gone && !closed && word == (seen))

active proctype trouble()
{
	if
	:: atomic { serves -> state = FROZEN; gone = true }
	:: skip
	fi
}

#ifdef SENDING

byte chunk[BYTES];	/* by position; 0 where the ring has the byte */
byte accepted[BYTES], count;	/* in the order in which the sends took effect */
byte delivered, chunks;

#define byte_at(pos)	(chunk[pos] -> chunk[pos] : ring[(pos) % SIZE])

#define deliver(value)	assert((value) == accepted[delivered]); delivered++

inline read_produced()
{
	head = (closed -> head : word)
}

inline recall()
{
	d_step {
		read_produced();
		do
		:: state != IN_KERNEL && tail < head -> deliver(byte_at(tail)); tail++
		:: else -> break
		od;
		state = IN_KERNEL
	}
}

inline real_send(value)
{
	lock_sock();
	if
	:: serves ->
#ifdef FAULT_RING_LEFT_OPEN
		read_produced();
#else
		d_step { read_produced(); closed = true }
#endif
		d_step { chunk[head] = value; head++; chunks++; accepted[count] = value; count++ }
	:: else ->
		recall();
		d_step { accepted[count] = value; count++; deliver(value) }
	fi;
	locked = false
}

active proctype library()
{
	byte value = 1, from;

	do
	:: value <= BYTES - 1 ->
		from = word;
		if
		:: !gone && !closed && from - tail < SIZE ->
			ring[from % SIZE] = value;
			if
			:: atomic { may_commit(from) -> word++; accepted[count] = value; count++ }
			:: atomic { !may_commit(from) -> skip } real_send(value)
			fi
		:: real_send(value)
		fi;
		value++
	:: else -> break
	od
}

active proctype stdio()
{
	real_send(BYTES)
}

/* Promotion, acknowledgments and the work item that imports. */
active proctype kernel()
{
	do
	:: atomic { !locked && state == BARE -> state = RINGS; word = head; closed = chunks > 0 }
	:: atomic { !locked && serves && (tail < head || !closed && tail < word) -> locked = true }
		read_produced();
		d_step { deliver(byte_at(tail)); chunks = chunks - (chunk[tail] > 0); tail++ }
		if
		:: atomic { state == RINGS && closed && !chunks -> word = head; closed = false }
		:: else
		fi;
		locked = false
	:: atomic { !locked && state == FROZEN -> locked = true }
		recall();
		locked = false
	:: timeout ->
		assert(delivered == BYTES);
		break
	od
}

#else

byte produced;		/* shared */
bool queued;		/* SPLITSTACK_RX_QUEUED */
byte copied_seq, rcv_nxt, taken;
bool edge;

inline take(value)
{
	taken++;
	assert(value == taken)
}

inline recall()
{
	d_step { copied_seq = copied_seq - (head - word); head = word; state = IN_KERNEL }
}

/* Reads one byte, or with @all as many as there are. */
inline real_receive(all)
{
	lock_sock();
	do
	:: state == FROZEN -> recall()
	:: state != FROZEN ->
		from = word;
		if
		:: from < head ->
			value = ring[from % SIZE];
			if
			:: atomic { word == from && !gone -> word++; take(value) }
			:: atomic { word != from || gone -> state = FROZEN; gone = true }
			fi
		:: from >= head && copied_seq < rcv_nxt ->
			d_step { copied_seq++; take(copied_seq); queued = copied_seq < rcv_nxt }
		:: else -> break
		fi;
		if
		:: !(all) -> break
		:: else
		fi
	od;
	atomic { from = 0; value = 0; locked = false }
}

/* One read for each edge, which takes all that there is. */
active proctype library()
{
	byte from, to, value;

	do
	:: atomic { edge -> edge = false }
		from = word;
		if
#ifndef FAULT_QUEUE_IGNORED
		:: queued -> real_receive(true)
#endif
		:: gone || closed -> real_receive(true)
		:: else ->
			to = produced;
			d_step {
				value = may_commit(from);
				do
				:: value && from < to -> take(ring[from % SIZE]); from++; word++
				:: else -> break
				od;
				to = 0
			}
			if
			:: !value -> real_receive(true)
			:: else
			fi
		fi
	od
}

active proctype stdio()
{
	byte from, value;

	real_receive(false)
}

inline arrive()
{
	if
#ifdef FAULT_RING_OVERTAKES
	:: state == RINGS && head - word < SIZE ->
#else
	:: state == RINGS && head - word < SIZE && copied_seq == rcv_nxt ->
#endif
		ring[head % SIZE] = rcv_nxt + 1;
		d_step { head++; produced = head; rcv_nxt++; copied_seq++ }
	:: rcv_nxt++; queued = true
	fi;
	edge = true
}

active proctype kernel()
{
	do
	:: atomic { !locked && state == BARE -> state = RINGS; closed = false }
	:: atomic { !locked && rcv_nxt < BYTES -> locked = true }
		arrive();
		locked = false
	:: atomic { !locked && state == FROZEN -> locked = true }
		recall();
		locked = false
	:: timeout ->
		assert(taken == BYTES);
		break
	od
}

#endif
