// SPDX-License-Identifier: MIT
/* The output of "splitstack run --summary". */
#include <stdlib.h>

#include "advice.h"
#include "cause.h"
#include "device.h"
#include "program.h"
#include "reader.h"
#include "settings.h"
#include "summary.h"
#include "text.h"
#include "userlib/base/names.h"
#include "util.h"

static void summary_explain_nothing(const char *program)
{
	char *path = program_find(program);
	struct finding finding = path ? program_examine(path) :
					(struct finding) { .problem = NULL };

	if (finding.problem && !finding.suits_module)
		say("nothing was carried: %s %s; remedy: %s", path, finding.problem,
		    finding.remedy);
	else if (settings.only.count || settings.except.count)
		say("nothing was carried: no socket that --only and --except allow was used");
	else if (finding.problem)
		say("nothing was carried: %s %s, and the module found no lasting socket", path,
		    finding.problem);
	else
		say("nothing was carried: the library saw no data call on a TCP or UDP session");
	free(path);
}

static uint32_t summary_largest(const __u64 *counts)
{
	uint32_t largest = 0;

	for (uint32_t i = 1; i < SPLITSTACK_REASON_SLOTS; i++)
		if (counts[i] > counts[largest])
			largest = i;
	return largest;
}

/* Takes each count out of the summary as it prints it. */
static void summary_print_missed(struct splitstack_tally *summary, uint64_t total)
{
	__u64 *missed = summary->missed;

	for (uint32_t reason; missed[reason = summary_largest(missed)]; missed[reason] = 0) {
		struct diagnosis d = diagnose(reason, summary->causes[reason]);

		say("  %s (%s) went through the kernel: %s", format_bytes(missed[reason]).text,
		    format_share(missed[reason], total).text, d.text);
		if (*d.remedy && missed[reason] >= total / 100 * ADVICE_PERCENT)
			say("    what would help: %s", d.remedy);
	}
}

static void summary_print_detour(const char *text, const char *remedy)
{
	say("  packets missed the direct path: %s", text);
	say("    what would help: %s", remedy);
}

static void summary_print_detours(uint32_t detours)
{
	for (uint32_t detour = 0; detours; detour++, detours >>= 1) {
		const char *meaning = detour_name(detour)->meaning;

		if (!(detours & 1))
			continue;
		if (advice_for_detour(detour))
			summary_print_detour(meaning, advice_for_detour(detour));
		if (detour == SPLITSTACK_DETOUR_READER &&
		    !readers_visit(false, summary_print_detour))
			summary_print_detour(meaning, "splitstack doctor names it while it lasts");
	}
}

void summary_print(int device, const char *program)
{
	struct splitstack_tally summary;
	uint64_t carried, total;

	device_ask(device, SPLITSTACK_IOC_TALLY, &summary, "read the summary");
	if (!summary.sessions) {
		if (device_host(device, 0).enabled)
			summary_explain_nothing(program);
		else
			say("nothing was carried: splitstack is disabled on this host");
		return;
	}
	carried = summary.tx_bytes + summary.rx_bytes;
	total = carried;
	for (size_t i = 0; i < ARRAY_SIZE(summary.missed); i++)
		total += summary.missed[i];
	say("carried %s of %s (%s): %s sent and %s received", format_bytes(carried).text,
	    format_bytes(total).text, format_share(carried, total).text,
	    format_bytes(summary.tx_bytes).text, format_bytes(summary.rx_bytes).text);
	say("  sessions %llu, migrations %llu, recalls %llu", summary.sessions, summary.migrations,
	    summary.recalls);
	if (summary.attached_bytes)
		say("  the module carried %s of that alone; brief connections are not counted",
		    format_bytes(summary.attached_bytes).text);
	summary_print_missed(&summary, total);
	summary_print_detours(summary.detours);
}
