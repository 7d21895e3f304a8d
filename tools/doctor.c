// SPDX-License-Identifier: MIT
/* splitstack doctor: what stands between a program and the fast path, and the remedy. */
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "advice.h"
#include "commands.h"
#include "device.h"
#include "preload.h"
#include "program.h"
#include "settings.h"
#include "text.h"
#include "userlib/base/names.h"
#include "util.h"

#define MODULE		"/sys/module/splitstack"
#define GROUP		"splitstack"
#define OPTION_PID	(UCHAR_MAX + 1)
#define VALUE_MAX	64

enum verdict {
	GOOD,
	SLOW,	/* sessions migrate, but gain less */
	BAD,
};

static const struct option doctor_options[] = {
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static const char doctor_usage[] =
	"Usage: splitstack doctor [--pid PID] [PROGRAM]\n"
	"Check this host and network namespace, and whether PROGRAM can gain.\n\n"
	"  --pid PID  also check a running process\n";

static int status = EXIT_SUCCESS;
static int device = -1;

static __printf(3, 4) void report(enum verdict verdict, const char *remedy, const char *format, ...)
{
	static const char *const labels[] = { [GOOD] = "ok", [SLOW] = "slow", [BAD] = "FAIL" };
	char text[PATH_MAX], *safe;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	safe = escape_for_utf8(text);
	printf("%-6s%s\n", labels[verdict], safe);
	free(safe);
	if (verdict != GOOD && remedy)
		printf("      remedy: %s\n", remedy);
	if (verdict == BAD)
		status = EXIT_FAILURE;
}

static bool check_module(void)
{
	char version[VALUE_MAX];

	if (!read_text(MODULE "/version", version, sizeof(version))) {
		/* A container may have the device and no view of the modules. */
		if (!access(SPLITSTACK_DEVICE, F_OK))
			return true;
		report(BAD, "as root, modprobe splitstack; under Secure Boot, sign it first",
		       "the module is not loaded");
		return false;
	}
	report(strcmp(version, COMMAND_VERSION) ? SLOW : GOOD,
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
			report(BAD, "as root, raise it", "%s is 0", limits[i]);
}

static void check_detours(const struct splitstack_host *host)
{
	uint32_t detours = host->tx_detours | host->rx_detours;

	if (!settings.direct)
		detours |= 1U << SPLITSTACK_DETOUR_SETTING;
	if (!detours)
		report(GOOD, NULL, "nothing in this network namespace turns the direct path off");
	for (uint32_t detour = 0; detours; detour++, detours >>= 1)
		if (detours & 1)
			report(SLOW, advice_for_detour(detour),
			       "packets may miss the direct path: %s",
			       detour_name(detour)->meaning);
}

static void check_device(void)
{
	struct splitstack_host host;

	device = device_open();
	if (device < 0) {
		report(BAD, remedy_for_access(device), "cannot open " SPLITSTACK_DEVICE ": %s",
		       strerror(-device));
		return;
	}
	report(GOOD, NULL, "this user may open " SPLITSTACK_DEVICE);
	if (!device_suits_library(device))
		report(BAD, "as root, reload the module", DEVICE_TOO_OLD);
	host = device_host(device, 0);
	if (!host.enabled)
		report(BAD, advice_for_reason(SPLITSTACK_REASON_ADMIN), "splitstack is disabled");
	check_limits();
	check_detours(&host);
}

static void check_library(void)
{
	char *path = preload_find(), *file = realpath(path, NULL);

	report(GOOD, NULL, "the library is %s", file ?: path);
	free(file);
	free(path);
}

static void check_tcp(void)
{
	char value[VALUE_MAX];

	if (read_text("/proc/sys/net/ipv4/tcp_congestion_control", value, sizeof(value)) &&
	    (!strcmp(value, "bbr") || !strcmp(value, "dctcp")))
		report(SLOW, "sysctl net.ipv4.tcp_congestion_control=cubic",
		       "with %s, a session that sends in bulk goes back to the kernel", value);
	if (read_text("/proc/sys/net/ipv4/tcp_mtu_probing", value, sizeof(value)) &&
	    !strcmp(value, "2"))
		report(SLOW, "sysctl net.ipv4.tcp_mtu_probing=1",
		       "TCP always probes the MTU, which keeps its sessions in the kernel");
}

static void check_program(const char *name)
{
	char *path = program_find(name);
	struct finding finding;

	if (!path) {
		report(BAD, "check its name and PATH", "no program '%s' can be run", name);
		return;
	}
	finding = program_examine(path);
	if (!finding.suits_module)
		report(finding.problem ? BAD : GOOD, finding.remedy, "%s %s", path,
		       finding.problem ?: "can load the library");
	else if (device < 0 || (device_features(device) & SPLITSTACK_FEATURE_ATTACHMENTS))
		report(GOOD, NULL, "%s %s; the module will carry its sessions", path,
		       finding.problem);
	else
		report(BAD, "as root, load a module that has attachments", "%s %s", path,
		       finding.problem);
	free(path);
}

static void check_process(uint32_t pid)
{
	struct finding finding = process_examine(pid);

	if (finding.problem && process_is_attached(device, pid))
		report(GOOD, NULL, "process %u is attached, so the module carries its sessions",
		       pid);
	else
		report(finding.problem ? BAD : GOOD, finding.remedy, "process %u %s", pid,
		       finding.problem ?: "has the library and the device");
}

int doctor_main(int argc, char **argv)
{
	uint32_t pid = 0;

	while (next_option("doctor", argc, argv, doctor_options, doctor_usage) != -1)
		pid = parse_number("--pid", optarg, 1, INT_MAX);
	settings_check();

	if (check_module())
		check_device();
	check_tcp();
	check_library();
	if (pid)
		check_process(pid);
	/* What follows the program is its own arguments, as in "splitstack run". */
	if (optind < argc)
		check_program(argv[optind]);
	return status;
}
