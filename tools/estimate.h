/* SPDX-License-Identifier: MIT */
/* Figures from the rounds of "splitstack compare", each with its uncertainty. */
#ifndef TOOLS_ESTIMATE_H
#define TOOLS_ESTIMATE_H

#include <stddef.h>

/* Fewer say too little of their own spread. */
#define ROUNDS_MIN	4

enum side { OFF, ON, SIDES };
/* As in struct splitstack_trial. */
enum count { TIME, BUSY, SPIN, BYTES, CARRIED, SHORTCUT, KERNEL_CALLS, KERNEL_BYTES, COUNTS };

/* An interval on each side, or the sums of several. */
struct round {
	double of[SIDES][COUNTS];
};

/* Either is not finite if the rounds had too little traffic to give it. */
struct estimate {
	double value;
	double error;		/* half the width of the 95% confidence interval */
};

struct comparison {
	struct estimate of[SIDES];
	struct estimate change;	/* from off to on, in percent */
};

typedef double figure_fn(const struct round *sum, enum side side);

struct round rounds_sum(const struct round *rounds, size_t count);
struct comparison rounds_compare(const struct round *rounds, size_t count, figure_fn *figure);

#endif
