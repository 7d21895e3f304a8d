// SPDX-License-Identifier: MIT
/* splitstack attach and detach: for services that are running already. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "attach_table.h"
#include "attachment.h"
#include "cgroup.h"
#include "commands.h"
#include "device.h"
#include "settings.h"
#include "text.h"
#include "util.h"

/* The settings that mean something without rings. */
#define ATTACH_SETTINGS	(1U << SETTING_ONLY | 1U << SETTING_EXCEPT | 1U << SETTING_SPIN | \
			 1U << SETTING_DIRECT | 1U << SETTING_SHORTCUT | 1U << SETTING_EAGER)

enum {
	OPTION_PID = SETTINGS_OPTION_END,
	OPTION_CGROUP,
	OPTION_UNIT,
	OPTION_JSON,
};

static const struct option attach_options[] = {
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "unit", required_argument, NULL, OPTION_UNIT },
	{ "json", no_argument, NULL, OPTION_JSON },
	{}
};

#define TARGET_HELP								\
	"  --pid PID      a process and its descendants\n"			\
	"  --cgroup PATH  all that is or will be in a cgroup, or below it\n"	\
	"  --unit NAME    the cgroup of a running systemd unit\n"

static const char attach_usage[] =
	"Usage: splitstack attach --pid PID | --cgroup PATH | --unit NAME [OPTION]...\n"
	"       splitstack attach [--json]\n"
	"Have the module carry the sessions of a running service, or list what is attached.\n\n"
	TARGET_HELP
	"  --json         list as JSON\n";

static const char detach_usage[] =
	"Usage: splitstack detach --pid PID | --cgroup PATH | --unit NAME\n"
	"Undo 'splitstack attach', whose options it ignores. Connections stay open.\n\n"
	TARGET_HELP;

struct choice {
	int option;		/* that names the target, or 0 */
	const char *argument;
	bool has_settings;
	bool json;
};

static struct choice attach_parse(int argc, char **argv, bool attaching)
{
	const struct option *options = settings_options(ATTACH_SETTINGS, attach_options);
	struct choice choice = { .option = 0 };
	int option;

	while ((option = getopt_long(argc, argv, "+:h", options, NULL)) != -1) {
		if (option == 'h') {
			puts(attaching ? attach_usage : detach_usage);
			if (attaching)
				settings_print_help(ATTACH_SETTINGS);
			exit(finish(EXIT_SUCCESS));
		} else if (option == OPTION_JSON) {
			choice.json = true;
		} else if (option >= OPTION_PID) {
			if (choice.option)
				die_usage("%s takes only one of --pid, --cgroup and --unit",
					  argv[0]);
			choice.option = option;
			choice.argument = optarg;
		} else if (settings_take(option, optarg)) {
			choice.has_settings = true;
		} else {
			die_option(argv[0], option, argv);
		}
	}
	if (!choice.option && (!attaching || choice.has_settings || optind < argc))
		die_usage("%s needs --pid, --cgroup or --unit; see 'splitstack %s --help'", argv[0],
			  argv[0]);
	if (choice.option && choice.json)
		die_usage("--json is for the list, which 'splitstack attach' alone prints");
	refuse_arguments(argv[0], argc, argv);
	return choice;
}

/* Returns what to call it, to be freed. */
static char *attach_find(const struct choice *choice, struct splitstack_attachment *request)
{
	if (choice->option == OPTION_PID) {
		request->target = SPLITSTACK_TARGET_PROCESS;
		request->pid = parse_number("--pid", choice->argument, 1, INT_MAX);
		return xasprintf("process %u", request->pid);
	}
	request->target = SPLITSTACK_TARGET_CGROUP;
	request->cgroup = choice->option == OPTION_UNIT ? cgroup_open_unit(choice->argument) :
							  cgroup_open(choice->argument);
	return xasprintf("the %s '%s'", choice->option == OPTION_UNIT ? "unit" : "cgroup",
			 choice->argument);
}

static const char *attach_explain(int error)
{
	switch (error) {
	case ENOTTY:
		return "the loaded module has no attachments; reload it, or build it with them";
	case EPERM:
		return "another user's process, or a privileged one, needs CAP_NET_ADMIN";
	case ESRCH:
		return "there is no such process";
	case ENOENT:
		return "it is not attached, or not by you; see 'splitstack attach'";
	default:
		return strerror(error);
	}
}

int attach_main(int argc, char **argv)
{
	struct choice choice = attach_parse(argc, argv, true);
	struct splitstack_attachment request = { .target = 0 };
	char *name, *safe;
	int device, error;

	if (!choice.option) {
		attach_table_print(device_require(NULL), choice.json);
		return EXIT_SUCCESS;
	}
	settings_check();
	name = attach_find(&choice, &request);
	device = device_require(NULL);
	error = attachment_add(device, &request);
	if (error)
		die("cannot attach %s: %s", name, attach_explain(error));
	safe = escape_for_utf8(name);
	printf("attached %s: %u process%s\n", safe, request.processes,
	       request.processes == 1 ? "" : "es");
	if (!device_host(device, 0).enabled)
		say("splitstack is disabled on this host; nothing migrates until it is enabled");
	free(safe);
	free(name);
	return EXIT_SUCCESS;
}

int detach_main(int argc, char **argv)
{
	struct choice choice = attach_parse(argc, argv, false);
	struct splitstack_attachment request = { .target = 0 };
	char *name = attach_find(&choice, &request);

	if (ioctl(device_require(NULL), SPLITSTACK_IOC_ATTACHMENT_REMOVE, &request))
		die("cannot detach %s: %s", name, attach_explain(errno));
	free(name);
	return EXIT_SUCCESS;
}
