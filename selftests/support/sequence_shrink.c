// SPDX-License-Identifier: GPL-2.0
/* Making a failed sequence short and plain, for as long as it still fails. */
#include <string.h>
#include <time.h>

#include "sequence.h"

/* A sequence that stalls takes long each time it is tried. */
#define SHRINK_SECONDS	30

struct shrink {
	struct sequence_runner *runners;
	struct sequence_trial *best;
	struct sequence_trial next;
	time_t deadline;
};

/* Adopts the next trial if it fails, less the steps after its difference. */
static bool shrink_try(struct shrink *s)
{
	if (time(NULL) > s->deadline || sequence_compare(s->runners, &s->next))
		return false;
	s->next.seq.count = s->next.agreed + 1;
	*s->best = s->next;
	return true;
}

/* Tries without each run of @width steps. */
static bool shrink_remove(struct shrink *s, unsigned int width)
{
	struct sequence *seq = &s->next.seq;
	bool shrunk = false;

	for (unsigned int at = 0; at + width < s->best->seq.count;) {
		*seq = s->best->seq;
		seq->count -= width;
		memmove(&seq->steps[at], &seq->steps[at + width],
			(seq->count - at) * sizeof(struct step));
		if (shrink_try(s))
			shrunk = true;
		else
			at += width;
	}
	return shrunk;
}

static void shrink_replace(struct shrink *s, unsigned int at, const struct step *step)
{
	s->next.seq = s->best->seq;
	s->next.seq.steps[at] = *step;
	shrink_try(s);
}

static void shrink_simplify(struct shrink *s, unsigned int at)
{
	const struct step *best = &s->best->seq.steps[at];
	struct step step = *best;

	if (step.raw) {
		step.raw = false;
		shrink_replace(s, at, &step);
	}
	for (int flags = best->flags; flags; flags &= flags - 1) {
		step = *best;
		step.flags &= ~(flags & -flags);
		shrink_replace(s, at, &step);
	}
	step = *best;
	if (step.len > 1) {
		step.len = 1;
		shrink_replace(s, at, &step);
	}
}

void sequence_shrink(struct sequence_runner runners[2], struct sequence_trial *trial)
{
	struct shrink s = {
		.runners = runners,
		.best = trial,
		.deadline = time(NULL) + SHRINK_SECONDS,
	};

	trial->seq.count = trial->agreed + 1;
	for (unsigned int width = trial->seq.count / 2; width > 1; width /= 2)
		shrink_remove(&s, width);
	while (shrink_remove(&s, 1))
		;
	for (unsigned int at = 0; at < trial->seq.count; at++)
		shrink_simplify(&s, at);
}
