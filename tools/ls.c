// SPDX-License-Identifier: MIT
/* splitstack ls: where each session is, and why. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "device.h"
#include "ls_table.h"
#include "program.h"
#include "util.h"

#define INTERVAL_MIN	0.1
#define CLEAR_SCREEN	"\033[H\033[J"

enum {
	OPTION_JSON = OPTION_OWN,
	OPTION_WATCH,
	OPTION_INTERVAL,
};

static const struct option ls_options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "watch", no_argument, NULL, OPTION_WATCH },
	{ "interval", required_argument, NULL, OPTION_INTERVAL },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char ls_usage[] =
	"Usage: splitstack ls [OPTION]...\n"
	"List your sessions in this network namespace; root sees everyone's.\n\n"
	FILTER_HELP
	"  --json              print JSON\n"
	"  --watch             refresh each second, with rates\n"
	"  --interval SECONDS  the same, at this interval\n";

static double ls_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void ls_explain_nothing(int device, const struct filter *filter)
{
	struct finding finding = { .problem = NULL };

	if (filter->choice.pid && !process_is_attached(device, filter->choice.pid))
		finding = process_examine(filter->choice.pid);
	if (finding.problem)
		say("process %u %s; %s", filter->choice.pid, finding.problem, finding.remedy);
	else if (!device_host(device, 0).enabled)
		say("no sessions: splitstack is disabled on this host");
	else
		say("no sessions; a socket is listed once it is busy, under 'run' or 'attach'");
}

static __noreturn void ls_watch(int device, struct filter *filter, bool json, double interval)
{
	struct sessions before = sessions_list(device, filter), now;
	struct view view = { .json = json, .before = &before };
	double then = ls_now();

	for (;; before = now) {
		usleep((useconds_t)(interval * 1e6));
		filter_prepare(device, filter);
		now = sessions_list(device, filter);
		view.seconds = ls_now() - then;
		then += view.seconds;
		if (!json)
			printf("%ssessions: %zu\n", isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n",
			       now.count);
		table_print(&now, &view);
		finish(EXIT_SUCCESS);
		free(before.at);
	}
}

int ls_main(int argc, char **argv)
{
	const struct option *options = filter_options(ls_options);
	struct filter filter = { .choice = {} };
	struct view view = { .json = false };
	struct sessions sessions;
	double interval = 0;
	int option, device;

	while ((option = next_option("ls", argc, argv, options, ls_usage)) != -1) {
		if (option == OPTION_JSON)
			view.json = true;
		else if (option == OPTION_WATCH)
			interval = interval ?: 1;
		else if (option == OPTION_INTERVAL)
			interval = parse_interval(optarg, INTERVAL_MIN);
		else
			filter_take(&filter, option, optarg);
	}
	refuse_arguments("ls", argc, argv);

	/* libsmartcols escapes what this cannot print. */
	setlocale(LC_CTYPE, "");
	device = device_require(NULL);
	filter_prepare(device, &filter);
	if (interval)
		ls_watch(device, &filter, view.json, interval);
	sessions = sessions_list(device, &filter);
	table_print(&sessions, &view);
	if (!sessions.count && !view.json)
		ls_explain_nothing(device, &filter);
	free(sessions.at);
	return EXIT_SUCCESS;
}
