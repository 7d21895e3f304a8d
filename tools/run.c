// SPDX-License-Identifier: MIT
/* splitstack run: executes a program with the library, and attached in case it uses none. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "attachment.h"
#include "commands.h"
#include "device.h"
#include "preload.h"
#include "settings.h"
#include "summary.h"
#include "userlib/session/summary.h"
#include "util.h"

/* As in env(1), so that our failures can be told from the program's. */
#define EXIT_LAUNCHER 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

/* Inherited by nested launchers, which then do not repeat the warning. */
#define WARNED_VARIABLE "SPLITSTACK_WARNED"

static const char run_usage[] =
	"Usage: splitstack run [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Run COMMAND with its TCP and UDP sockets on the fast path.\n";

/* A module that was built without attachments still serves the library. */
static void run_attach(int device, uint64_t summary)
{
	struct splitstack_attachment self = {
		.target = SPLITSTACK_TARGET_CALLER,
		.tally = summary,
	};
	int error = attachment_add(device, &self);

	if (error && error != ENOTTY)
		say("only programs that load the library will gain: %s", strerror(error));
}

/* That of this launcher, or of one around it; or 0. */
static uint64_t run_summary_key(void)
{
	return strtoull(getenv(SUMMARY_VARIABLE) ?: "", NULL, 16);
}

static void run_check_device(const char *program)
{
	int fd = device_open();

	/* This summary covers nested launchers too. */
	unsetenv(setting_table[SETTING_SUMMARY].variable);
	if (fd >= 0) {
		if (!device_suits_library(fd))
			say(DEVICE_TOO_OLD "; reload it. Running on kernel sockets.");
		if (settings.summary)
			summary_start(fd, program);
		run_attach(fd, run_summary_key());
		close(fd);
	} else if (!getenv(WARNED_VARIABLE)) {
		device_explain(fd, "Running on kernel sockets.");
		xsetenv(WARNED_VARIABLE, "1");
	}
}

static int run_execute(char **command)
{
	int error;

	execvp(command[0], command);
	error = errno;
	say("cannot run '%s': %s", command[0], strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int run_main(int argc, char **argv)
{
	const struct option *options;
	int option;

	die_set_status(EXIT_LAUNCHER);
	options = settings_options(SETTINGS_ALL, NULL);
	while ((option = getopt_long(argc, argv, "+:h", options, NULL)) != -1) {
		if (option == 'h') {
			puts(run_usage);
			settings_print_help(SETTINGS_ALL);
			return EXIT_SUCCESS;
		}
		if (!settings_take(option, optarg))
			die_option("run", option, argv);
	}
	if (optind == argc)
		die_usage("run needs a command; see 'splitstack run --help'");
	settings_check();
	preload_add();
	run_check_device(argv[optind]);
	return run_execute(argv + optind);
}
