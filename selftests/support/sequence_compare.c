// SPDX-License-Identifier: GPL-2.0
/* Finding the first step at which two runners differ, and showing it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "sequence.h"

/* A stall is a failure even if both have it, since the steps after it did not run. */
static bool compare_results(const struct step_result *a, const struct step_result *b)
{
	return !a->stalled && !memcmp(a, b, sizeof(*a));
}

bool sequence_compare(struct sequence_runner runners[2], struct sequence_trial *trial)
{
	const struct sequence_trace *traces = trial->traces;
	unsigned int i = 0;

	for (int side = 0; side < 2; side++)
		sequence_runner_submit(&runners[side], &trial->seq);
	for (int side = 0; side < 2; side++)
		sequence_runner_collect(&runners[side], &trial->traces[side]);
	while (i < trial->seq.count &&
	       compare_results(&traces[0].results[i], &traces[1].results[i]))
		i++;
	trial->agreed = i;
	return i == trial->seq.count;
}

static void compare_print_flags(int flags)
{
	static const char *const names[32] = {
		"OOB", "PEEK", [5] = "TRUNC", "DONTWAIT", "EOR", "WAITALL",
		[13] = "ERRQUEUE", "NOSIGNAL", "MORE", [30] = "CMSG_CLOEXEC",
	};

	for (int bit = 0; bit < 31; bit++)
		if (flags & 1 << bit)
			printf(" MSG_%s", names[bit]);
}

static void compare_print_step(const struct step *step)
{
	printf("#   end %d.%d: %s%s", step->end, step->alias, step->raw ? "raw " : "",
	       sequence_call_name(step->call));
	if (step->call == STEP_SETSOCKOPT || step->call == STEP_GETSOCKOPT)
		printf(" %s", sequence_options[step->option].text);
	if (step->call <= STEP_STRANGER)
		printf(" len=%u parts=%u%s", step->len, step->parts,
		       step->patient ? " patient" : "");
	compare_print_flags(step->flags);
	printf(" value=%d salt=%#x", step->value, step->salt);
}

static void compare_print_result(const char *side, const struct step_result *r)
{
	printf("#     %-7s %" PRId64 " errno=%s flags=%#x value=%#x", side, r->ret,
	       r->error ? strerrorname_np(r->error) : "0", r->flags, r->value);
	printf(" bytes=%08x address=%08x control=%08x sigpipes=%u%s\n", r->bytes, r->address,
	       r->control, r->sigpipes, r->stalled ? " stalled" : "");
}

void sequence_print(const struct sequence_trial *trial)
{
	for (unsigned int i = 0; i <= trial->agreed; i++) {
		const struct step_result *result = &trial->traces[0].results[i];

		compare_print_step(&trial->seq.steps[i]);
		printf(" -> %" PRId64 " %s\n", result->ret,
		       result->error ? strerrorname_np(result->error) : "");
	}
	compare_print_result("oracle", &trial->traces[0].results[trial->agreed]);
	compare_print_result("subject", &trial->traces[1].results[trial->agreed]);
}
