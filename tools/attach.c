// SPDX-License-Identifier: MIT
/* splitstack attach and detach: for services that are running already. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "attach_table.h"
#include "attachment.h"
#include "commands.h"
#include "device.h"
#include "target.h"
#include "text.h"
#include "util.h"

/* The settings that mean something without rings. */
#define ATTACH_SETTINGS	(1U << SETTING_ONLY | 1U << SETTING_EXCEPT | 1U << SETTING_SPIN | \
			 1U << SETTING_DIRECT | 1U << SETTING_SHORTCUT | 1U << SETTING_EAGER)

#define OPTION_JSON	TARGET_OPTION_END

static const struct option attach_options[] = {
	{ "pid", required_argument, NULL, TARGET_OPTION_PID },
	{ "cgroup", required_argument, NULL, TARGET_OPTION_CGROUP },
	{ "unit", required_argument, NULL, TARGET_OPTION_UNIT },
	{ "json", no_argument, NULL, OPTION_JSON },
	{}
};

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
	struct target target;
	bool has_settings;
	bool json;
};

static struct choice attach_parse(int argc, char **argv, bool attaching)
{
	const struct option *options = settings_options(ATTACH_SETTINGS, attach_options);
	struct choice choice = { .json = false };
	int option;

	while ((option = getopt_long(argc, argv, "+:h", options, NULL)) != -1) {
		if (option == 'h') {
			puts(attaching ? attach_usage : detach_usage);
			if (attaching)
				settings_print_help(ATTACH_SETTINGS);
			exit(finish(EXIT_SUCCESS));
		} else if (option == OPTION_JSON) {
			choice.json = true;
		} else if (target_take(&choice.target, argv[0], option, optarg)) {
			continue;
		} else if (settings_take(option, optarg)) {
			choice.has_settings = true;
		} else {
			die_option(argv[0], option, argv);
		}
	}
	if (!attaching || choice.has_settings || optind < argc)
		target_require(&choice.target, argv[0]);
	if (choice.target.option && choice.json)
		die_usage("--json is for the list, which 'splitstack attach' alone prints");
	refuse_arguments(argv[0], argc, argv);
	return choice;
}

static struct splitstack_attachment attach_find(struct target *target)
{
	target_find(target);
	return (struct splitstack_attachment) {
		.target = target->kind,
		.pid = target->pid,
		.cgroup = target->cgroup,
	};
}

static const char *attach_explain(int error)
{
	switch (error) {
	case ENOTTY:
		return "the loaded module has no attachments; reload it, or build it with them";
	case ENOENT:
		return "it is not attached, or not by you; see 'splitstack attach'";
	default:
		return target_explain(error);
	}
}

int attach_main(int argc, char **argv)
{
	struct choice choice = attach_parse(argc, argv, true);
	struct splitstack_attachment request;
	int device, error;
	char *safe;

	if (!choice.target.option) {
		attach_table_print(device_require(NULL), choice.json);
		return EXIT_SUCCESS;
	}
	settings_check();
	request = attach_find(&choice.target);
	device = device_require(NULL);
	error = attachment_add(device, &request);
	if (error)
		die("cannot attach %s: %s", choice.target.name, attach_explain(error));
	safe = escape_for_utf8(choice.target.name);
	printf("attached %s: %u process%s\n", safe, request.processes,
	       request.processes == 1 ? "" : "es");
	if (!device_host(device, 0).enabled)
		say("splitstack is disabled on this host; nothing migrates until it is enabled");
	free(safe);
	return EXIT_SUCCESS;
}

int detach_main(int argc, char **argv)
{
	struct choice choice = attach_parse(argc, argv, false);
	struct splitstack_attachment request = attach_find(&choice.target);

	if (ioctl(device_require(NULL), SPLITSTACK_IOC_ATTACHMENT_REMOVE, &request))
		die("cannot detach %s: %s", choice.target.name, attach_explain(errno));
	return EXIT_SUCCESS;
}
