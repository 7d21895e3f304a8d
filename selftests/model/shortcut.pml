/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One lane of a shortcut. Every byte that send accepted is read once and in order,
 * whenever the lane opens or is cut, whichever end is imported first, and wherever
 * the writer stops. There is no watchdog here, so a lost wake-up strands its bytes.
 */
#define BYTES		3	/* in the stream; byte number n has the value n */
#define RING		2
#define WINDOW		1

#define min(a, b)	(a < b -> a : b)

/* The writer's slot */
byte tx[RING];
byte produced;
bool produced_gone;

/* The reader's. Its RX ring is large enough not to wrap. */
byte rx[BYTES];
byte rx_head, consumed, taken;
bool consumed_gone, taken_gone, wake = true;

/* The module's */
byte sent, told, from, split, to;
bool open, asked = true, cutting, cut, writer_imported, reader_imported;

/* The reader's socket: what its import put in front, and what TCP has queued. */
byte front[2 * BYTES], back[2 * BYTES];
byte front_head, front_tail, back_head, back_tail;
bool asleep;

bool running = true, in_call;
byte accepted, got;

inline wake_reader()
{
	if
	:: produced != told -> told = produced; asked = false; wake = false; asleep = false
	:: else
	fi
}

inline tcp_send(value)
{
	back[back_head] = value;
	back_head++;
	asleep = false
}

/* ss_shortcut_cut(), and the freezing of both sessions */
inline cut_shortcut()
{
	atomic { !cutting -> cutting = true }
	if
	:: !cut ->
#ifdef FAULT_READER_NOT_FROZEN
		from = (open -> taken : sent);
#else
		atomic { taken_gone = true; from = (open -> taken : sent) }
#endif
		atomic { produced_gone = true; to = produced }
		d_step { split = (open -> from + min(to - from, WINDOW) : from); cut = true }
	:: else
	fi;
	cutting = false
}

inline import_writer()
{
	cut_shortcut();
	d_step {
		if
		:: !writer_imported ->
			for (i : split .. to - 1) {
				tcp_send(tx[i % RING])
			}
		:: else
		fi;
		writer_imported = true;
		i = 0
	}
}

inline import_reader()
{
	consumed_gone = true;
	cut_shortcut();
	d_step {
		if
		:: !reader_imported ->
			for (i : consumed .. rx_head - 1) {
				front[front_head] = rx[i];
				front_head++
			}
			for (i : from .. split - 1) {
				front[front_head] = tx[i % RING];
				front_head++
			}
#ifndef FAULT_SILENT_IMPORT
			asleep = asleep && !(from < split && asked && told != to)
#endif
		:: else
		fi;
		reader_imported = true;
		i = 0
	}
}

/* Before the lane opens, packets arrive and are acknowledged at once. */
inline doorbell()
{
	atomic {
		!cutting;
		if
		:: !cut && open -> wake_reader()
		:: !cut && !open && !consumed_gone ->
			do
			:: sent < produced -> rx[rx_head] = tx[sent % RING]; rx_head++; sent++
			:: else -> break
			od;
			asleep = false
		:: else
		fi
	}
}

active proctype writer() provided (running || in_call)
{
	byte i, position;
	bool done;

	do
	:: accepted < BYTES ->
		position = produced;							/* (A) */
		produced_gone || position - (open -> taken : sent) < RING;		/* (B) */
		if
		:: !produced_gone ->
			tx[position % RING] = accepted + 1;
			atomic { done = !produced_gone; produced = produced + done }	/* (C) */
		:: else
		fi;
		if
		:: done && (!open || wake) -> doorbell()
		:: done && open && !wake
		:: !done ->
			in_call = true;
			import_writer();
			d_step { tcp_send(accepted + 1); in_call = false }
		fi;
		d_step { accepted++; done = false; position = 0 }
	:: else -> break
	od
}

inline deliver()
{
	d_step { got++; assert(value == got); value = 0 }
}

#define lane_has_bytes	(open && produced > taken && !reader_imported)
#define readable	(back_tail < back_head || front_tail < front_head || lane_has_bytes || \
			 (consumed < rx_head && !reader_imported))

inline ask_for_data()
{
	value = produced;
	d_step { told = (asked -> told : value); asked = true; wake = true; value = 0 }	/* (L) */
}

inline wait()
{
	asleep = true;
#ifdef FAULT_LATE_REQUEST
	asleep = asleep && !readable;
	ask_for_data();
#else
	ask_for_data();
	asleep = asleep && !readable;
#endif
	!asleep
}

inline read_from_kernel()
{
	import_reader();
	if
	:: atomic { front_tail < front_head -> value = front[front_tail]; front_tail++ }
		deliver()
	:: atomic { front_tail == front_head && back_tail < back_head ->
		    value = back[back_tail]; back_tail++ }
		deliver()
	:: else -> wait()
	fi
}

inline read_from_lane()
{
	if
	:: taken_gone || produced_gone -> read_from_kernel()
	:: !taken_gone && !produced_gone && produced > taken ->
		value = tx[taken % RING];
		if
		:: atomic { !taken_gone -> taken++ }					/* (C) */
			deliver()
		:: atomic { taken_gone -> value = 0 }
		fi
	:: else -> wait()
	fi
}

active proctype reader()
{
	byte i, value;
	bool joined, in_ring;

	do
	:: got < BYTES ->
#ifdef FAULT_RING_FIRST
		in_ring = consumed < rx_head;
		joined = open;
#else
		joined = open;
		in_ring = consumed < rx_head;
#endif
		if
		:: consumed_gone -> read_from_kernel()
		:: !consumed_gone && in_ring ->
			if
			:: atomic { !consumed_gone -> value = rx[consumed]; consumed++ }
				deliver()
			:: else
			fi
		:: !consumed_gone && !in_ring && joined -> read_from_lane()
		:: else -> wait()
		fi;
		d_step { joined = false; in_ring = false }
	:: else -> break
	od
}

/* What may happen at any moment, or never. */
active proctype chance()
{
	do
	:: atomic { !open && !cutting && !cut -> taken = sent; told = sent; open = true; wake_reader() }
	:: running -> running = false
	:: !cut -> cut_shortcut()
	:: break
	od
}

/* The work items that import what has been cut. */
active proctype kernel()
{
	byte i;

	do
	:: cut && !writer_imported -> import_writer()
	:: cut && !reader_imported -> import_reader()
	:: timeout ->
		assert(got >= accepted && (accepted == BYTES || !running));
		break
	od
}
