/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What send.pml and receive.pml share: one ring of a TCP session with its commit
 * word, and migration, growth and recall. The letters name the steps in
 * uapi/splitstack.h, and the inlines are named after the functions they model.
 *
 * Each access to shared memory is a step of its own. Memory is sequentially
 * consistent, so a missing barrier appears only where a FAULT_ macro spells out
 * the reordering. There is no generation in the word, because the library reuses
 * a slot only while no thread is inside it.
 *
 * The includer defines export(), reclaim(), import(), service() and publish().
 */

inline lock_sock()
{
	atomic { !locked -> locked = true }
}

/* A signal takes effect only when the system call returns. */
inline call_begin()
{
	atomic { !locked -> locked = true; in_call = true }
}

inline call_end()
{
	atomic { locked = false; in_call = false }
}

/* Needs only the session's lock. */
inline freeze()
{
	d_step {
		if
		:: state == MIGRATED -> state = FROZEN; gone[slot] = true	/* (F) */
		:: state == MIGRATING -> freeze_later = true
		:: else
		fi
	}
}

/* Nothing may depend on a released slot, and one value for it keeps the search small. */
inline wipe()
{
	for (i : 0 .. SMALL + LARGE - 1) {
		data[i] = 0
	}
	i = 0;
	head = 0;
	tail = 0;
	slot = 0
}

inline recall()
{
	if
	:: state != IN_KERNEL ->
#ifdef FAULT_LATE_FREEZE
		reclaim();
		freeze();
#else
		freeze();
		reclaim();
#endif
		d_step { import(); state = IN_KERNEL; wipe() }
	:: else
	fi
}

inline migrate_finish()
{
	d_step { state = MIGRATED; has_slot = true; mine = slot; publish() }
	if
	:: freeze_later -> freeze_later = false; freeze()
	:: else -> service()
	fi
}

inline migrate_out()
{
	atomic { state = MIGRATING; migrations++ }
	d_step { gone[0] = false; word[0] = 0; export() }
	migrate_finish()
}

inline migrate_grow(position)
{
	gone[0] = true;
	reclaim();
	d_step {
#ifndef FAULT_EMPTY_GROWTH
		for (i : tail .. head - 1) {
			at(1, i) = at(0, i)
		}
#endif
		i = 0;
		slot = 1;
		gone[1] = false;
		word[1] = position
	}
	migrate_finish()
}

/* SPLITSTACK_IOC_MIGRATE. The library holds both halves, so no commit is under way. */
inline migrate(allowed, position)
{
	call_begin();
	if
	:: atomic { state == MIGRATED && slot == 0 -> state = MIGRATING }
		migrate_grow(position)
	:: state == MIGRATED && slot == 1
	:: state != MIGRATED ->
		recall();
		if
		:: (allowed) && migrations < MIGRATIONS -> migrate_out()
		:: else -> has_slot = false
		fi
	fi;
	call_end()
}

/* (C) */
#ifdef FAULT_PLAIN_STORE
#define may_commit(seen)	true
#else
#define may_commit(seen)	(!gone[mine] && word[mine] == (seen))
#endif

/* A lost segment, an error or a close. It may never come, so nothing can rely on it. */
active proctype trouble()
{
	if
	:: freeze()
	:: skip
	fi
}

/*
 * The program may stop for good at any step; a shorter stop is just one of the
 * interleavings. If it dies, the socket's release recalls the session.
 */
active proctype fate()
{
	byte i, n;

	if
	:: running = false
	:: running = false;
		atomic { !in_call && !locked -> locked = true }
		recall();
		locked = false
	:: skip
	fi
}
