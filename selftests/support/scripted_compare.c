// SPDX-License-Identifier: GPL-2.0
/* Two stories of one script, side by side. */
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "scripted.h"

#define CONTEXT	3

static const struct departure *departure_of(const struct story *story, int round, int index)
{
	static const struct departure none;
	const struct outcome *outcome = &story->outcomes[round];

	return index < outcome->count ? &story->departures[outcome->first + index] : &none;
}

/* The first departure that differs, or -1. */
static int first_difference(const struct story *a, const struct story *b, int round, bool any_push)
{
	for (int i = 0; i < MAX(a->outcomes[round].count, b->outcomes[round].count); i++) {
		const struct departure *x = departure_of(a, round, i);
		const struct departure *y = departure_of(b, round, i);
		bool is_last = i + 1 == a->outcomes[round].count;

		if (x->seq != y->seq || x->len != y->len || x->ecn != y->ecn ||
		    (x->flags ^ y->flags) & ~(any_push && !is_last ? TH_PUSH : 0) ||
		    llabs(x->at - y->at) > SCRIPT_TOLERANCE)
			return i;
	}
	return -1;
}

bool story_round_is_alike(const struct story *kernel, const struct story *ours, int round,
			  bool any_push)
{
	const struct outcome *x = &kernel->outcomes[round], *y = &ours->outcomes[round];

	return first_difference(kernel, ours, round, any_push) < 0 && x->cwnd == y->cwnd &&
	       x->ssthresh == y->ssthresh &&
	       y->request_acked <= x->request_acked + SCRIPT_TOLERANCE;
}

void story_print_difference(const struct story *kernel, const struct story *ours, int round,
			    bool any_push)
{
	int at = first_difference(kernel, ours, round, any_push), end = at < 0 ? 0 : at + CONTEXT;

	for (int side = 0; side < 2; side++) {
		const struct story *story = side ? ours : kernel;
		const struct outcome *outcome = &story->outcomes[round];

		printf("# %s: acknowledged at %lld us, done at %lld, cwnd %u, ssthresh %u\n",
		       side ? "migrated" : "kernel", (long long)outcome->request_acked,
		       (long long)outcome->duration, outcome->cwnd, outcome->ssthresh);
		for (int i = MAX(at - CONTEXT, 0); i < MIN(end, outcome->count); i++) {
			const struct departure *d = departure_of(story, round, i);

			printf("#  %c %8lld us: %u bytes at %d, flags %#x, ECN %u\n",
			       i == at ? '>' : ' ', (long long)d->at, d->len, d->seq, d->flags,
			       d->ecn);
		}
	}
	fflush(stdout);
}
