// SPDX-License-Identifier: MIT
/* splitstack doctor: what stands between a program and the fast path, and the remedy. */
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "device.h"
#include "doctor.h"
#include "preload.h"
#include "program.h"
#include "settings.h"
#include "text.h"
#include "util.h"

#define MODULE		"/sys/module/splitstack"
#define GROUP		"splitstack"
#define VALUE_MAX	64
#define OPTION_JSON	OPTION_OWN

static const struct option doctor_options[] = {
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char doctor_usage[] =
	"Usage: splitstack doctor [--json] [--pid PID] [PROGRAM]\n"
	"Check this host and network namespace, and whether PROGRAM can gain.\n\n"
	"  --pid PID  check a running process and its descendants: their sessions, and its\n"
	"             network namespace rather than this one\n"
	"  --json     print JSON\n";

static int device = -1;

static bool check_module(void)
{
	char version[VALUE_MAX];

	if (!read_text(MODULE "/version", version, sizeof(version))) {
		/* A container may have the device and no view of the modules. */
		if (!access(SPLITSTACK_DEVICE, F_OK))
			return true;
		report("module", BAD,
		       "as root, modprobe splitstack; under Secure Boot, sign it first",
		       "the module is not loaded");
		return false;
	}
	report("module", strcmp(version, COMMAND_VERSION) ? SLOW : GOOD,
	       "install one version, and reload the module",
	       "the module is version %s, and the command " COMMAND_VERSION, version);
	return true;
}

static const char *remedy_for_access(int error)
{
	const struct group *group = getgrnam(GROUP);
	struct stat st;

	if (error != -EACCES || stat(SPLITSTACK_DEVICE, &st))
		return "in a container, pass the device in: --device " SPLITSTACK_DEVICE;
	if (!group || st.st_gid != group->gr_gid)
		return "as root, groupadd -f -r " GROUP " && chgrp " GROUP " " SPLITSTACK_DEVICE;
	return "as root, usermod -aG " GROUP " USER; then log in anew";
}

static void check_limits(void)
{
	static const char *const limits[] = {
		MODULE "/parameters/process_sessions", MODULE "/parameters/process_mbytes",
		MODULE "/parameters/user_sessions", MODULE "/parameters/user_mbytes",
	};
	char value[VALUE_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (read_text(limits[i], value, sizeof(value)) && !strcmp(value, "0"))
			report("limits", BAD, "as root, raise it", "%s is 0", limits[i]);
}

static void check_device(void)
{
	device = device_open();
	if (device < 0) {
		report("device", BAD, remedy_for_access(device),
		       "cannot open " SPLITSTACK_DEVICE ": %s", strerror(-device));
		return;
	}
	report("device", GOOD, NULL, "this user may open " SPLITSTACK_DEVICE);
	if (!device_suits_library(device))
		report("device", BAD, "as root, reload the module", DEVICE_TOO_OLD);
	if (!device_host(device, 0).enabled)
		report("enabled", BAD, "as root, splitstack enable", "splitstack is disabled");
	check_limits();
}

static void check_library(void)
{
	char *path = preload_find(), *file = realpath(path, NULL);

	report("library", GOOD, NULL, "the library is %s", file ?: path);
	free(file);
	free(path);
}

static void check_own_network(void)
{
	struct splitstack_host host;

	check_tcp();
	if (device < 0)
		return;
	host = device_host(device, 0);
	check_detours(host.tx_detours | host.rx_detours |
		      (settings.direct ? 0 : 1U << SPLITSTACK_DETOUR_SETTING));
}

static void check_program(const char *name)
{
	char *path = program_find(name);
	struct finding finding;

	if (!path) {
		report("program", BAD, "check its name and PATH", "no program '%s' can be run",
		       name);
		return;
	}
	finding = program_examine(path);
	if (!finding.suits_module)
		report("program", finding.problem ? BAD : GOOD, finding.remedy, "%s %s", path,
		       finding.problem ?: "can load the library");
	else if (device < 0 || (device_features(device) & SPLITSTACK_FEATURE_ATTACHMENTS))
		report("program", GOOD, NULL, "%s %s; the module will carry its sessions", path,
		       finding.problem);
	else
		report("program", BAD, "as root, load a module that has attachments", "%s %s", path,
		       finding.problem);
	free(path);
}

int doctor_main(int argc, char **argv)
{
	bool json = false;
	uint32_t pid = 0;
	int option;

	while ((option = next_option("doctor", argc, argv, doctor_options, doctor_usage)) != -1) {
		if (option == OPTION_JSON)
			json = true;
		else
			pid = parse_number("--pid", optarg, 1, INT_MAX);
	}
	/* A process has its own. */
	if (!pid)
		settings_check();

	report_begin(json);
	if (check_module())
		check_device();
	check_library();
	/* What follows the program is its own arguments, as in "splitstack run". */
	if (optind < argc)
		check_program(argv[optind]);
	/* Last, since it leaves this process in the other's namespaces. */
	if (pid)
		check_process(device, pid);
	else
		check_own_network();
	return report_end();
}
