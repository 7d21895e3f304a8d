/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * Whether a wait should spin before it sleeps: the one rule of the module's blocking receive
 * and the library's event loops. It is no part of the ABI, and may change.
 *
 * After each spin that finds nothing, more waits go straight to sleep. A sleep that turns
 * out short earns nothing: on a busy CPU waits are short and yet every spin fails.
 */
#ifndef _UAPI_SPLITSTACK_SPIN_H
#define _UAPI_SPLITSTACK_SPIN_H

#include <linux/types.h>

/* In waits. With the default spin, a slow peer then costs under 1 us for each. */
#define SPLITSTACK_SPIN_SKIPS_MAX	256

/* All zeroes at first. */
struct splitstack_backoff {
	__u16 skips;		/* waits to sleep through before the next spin; each counts down */
	__u16 penalty;		/* the skips after the next failure */
};

/*
 * The state after a spin, which has @paid if it spared a sleep. One failure is free,
 * since waits for a quick peer and a slow one often alternate.
 */
static inline struct splitstack_backoff splitstack_spin_adapt(struct splitstack_backoff was,
							      int paid)
{
	struct splitstack_backoff now = { 0, 0 };

	if (paid)
		return now;
	now.skips = was.penalty;
	now.penalty = was.penalty < SPLITSTACK_SPIN_SKIPS_MAX / 2 ? 2 * was.penalty + 1 :
								    SPLITSTACK_SPIN_SKIPS_MAX;
	return now;
}

#endif
