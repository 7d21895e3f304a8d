// SPDX-License-Identifier: MIT
/* splitstack recall, disable and enable: taking sessions back from outside. */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "device.h"
#include "sessions.h"
#include "util.h"

enum {
	OPTION_ALL = OPTION_OWN,
	OPTION_KEEP,
};

static const struct option recall_options[] = {
	{ "all", no_argument, NULL, OPTION_ALL },
	{ "keep", no_argument, NULL, OPTION_KEEP },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char recall_usage[] =
	"Usage: splitstack recall [--keep] CHOICE...\n"
	"Take your sessions back to the kernel; root may take anyone's. Connections stay open.\n\n"
	FILTER_HELP
	"  --all               all in this network namespace\n"
	"  --keep              keep them there until 'splitstack enable'; without this, a busy\n"
	"                      session soon migrates again\n";

static const char disable_usage[] =
	"Usage: splitstack disable\n"
	"Recall every session on the host, and let none migrate. For root.\n";

static const char enable_usage[] =
	"Usage: splitstack enable\n"
	"Undo 'splitstack disable' and every 'splitstack recall --keep'. For root.\n";

/* The module does not choose by port, so name each session. */
static void recall_one_by_one(int device, const struct filter *filter,
			      struct splitstack_recall *sum)
{
	struct sessions sessions = sessions_list(device, filter);

	for (size_t i = 0; i < sessions.count; i++) {
		struct splitstack_recall one = { .choice = sum->choice, .flags = sum->flags };

		one.choice.cookie = sessions.at[i].cookie;
		device_ask(device, SPLITSTACK_IOC_RECALL, &one, "recall");
		sum->total += one.total;
		sum->recalled += one.recalled;
	}
	free(sessions.at);
}

int recall_main(int argc, char **argv)
{
	const struct option *options = filter_options(recall_options);
	struct splitstack_recall recall = { .flags = 0 };
	struct filter filter = { .choice = {} };
	bool all = false;
	int option, device;

	while ((option = next_option("recall", argc, argv, options, recall_usage)) != -1) {
		if (option == OPTION_ALL)
			all = true;
		else if (option == OPTION_KEEP)
			recall.flags = SPLITSTACK_RECALL_KEEP;
		else
			filter_take(&filter, option, optarg);
	}
	refuse_arguments("recall", argc, argv);
	if (all == filter_is_narrow(&filter))
		die_usage("recall needs either --all, or any of --session, --pid and --port");

	device = device_require(NULL);
	filter_prepare(device, &filter);
	recall.choice = filter.choice;
	if (filter.ends.count)
		recall_one_by_one(device, &filter, &recall);
	else
		device_ask(device, SPLITSTACK_IOC_RECALL, &recall, "recall");
	if (!recall.total && !all)
		die("no such session, or it is another user's; see 'splitstack ls'");
	printf("%u recalled, %u already in the kernel\n", recall.recalled,
	       recall.total - recall.recalled);
	return EXIT_SUCCESS;
}

static int switch_host(int argc, char **argv, uint32_t flags, const char *usage)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, {} };

	next_option(argv[0], argc, argv, options, usage);
	refuse_arguments(argv[0], argc, argv);
	device_host(device_require(NULL), flags);
	return EXIT_SUCCESS;
}

int disable_main(int argc, char **argv)
{
	return switch_host(argc, argv, SPLITSTACK_HOST_DISABLE, disable_usage);
}

int enable_main(int argc, char **argv)
{
	return switch_host(argc, argv, SPLITSTACK_HOST_ENABLE, enable_usage);
}
