// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cgroup.h"
#include "util.h"

/* What /proc/PID/cgroup has before a path of the version 2 hierarchy. */
#define HIERARCHY_PREFIX	"0::"

static int cgroup_try(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct statfs fs;

	if (fd < 0 || (!fstatfs(fd, &fs) && fs.f_type == CGROUP2_SUPER_MAGIC))
		return fd;
	close(fd);
	errno = ENOENT;
	return -1;
}

/* To be freed. */
static char *cgroup_below_mount(const char *path)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *mount;
	char *full = NULL;

	while (mounts && !full && (mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2"))
			full = xasprintf("%s/%s", mount->mnt_dir, path);
	if (!full)
		die("cannot find the cgroup '%s': no cgroup2 file system is mounted", path);
	endmntent(mounts);
	return full;
}

int cgroup_open(const char *path)
{
	size_t prefix = strncmp(path, HIERARCHY_PREFIX, strlen(HIERARCHY_PREFIX)) ?
			0 : strlen(HIERARCHY_PREFIX);
	int fd = cgroup_try(path);
	char *full;

	if (fd >= 0)
		return fd;
	full = cgroup_below_mount(path + prefix);
	/* An empty word is more likely an unset variable than a wish for the whole host. */
	fd = path[prefix] ? cgroup_try(full) : -1;
	if (fd < 0 && path[prefix] && errno != ENOENT && errno != ENOTDIR)
		die("cannot open the cgroup '%s': %m", path);
	if (fd < 0)
		die("no cgroup '%s' in the version 2 hierarchy", path);
	free(full);
	return fd;
}

/* One line from systemctl, which gets no shell. To be freed. */
static char *unit_property(const char *unit, const char *property)
{
	const char * const argv[] = {
		"systemctl", "show", "--value", "-p", property, "--", unit, NULL,
	};
	posix_spawn_file_actions_t actions;
	int channel[2], status, error;
	char text[PATH_MAX] = "";
	FILE *output;
	pid_t child;

	signal(SIGCHLD, SIG_DFL);
	if (pipe2(channel, O_CLOEXEC) || posix_spawn_file_actions_init(&actions) ||
	    posix_spawn_file_actions_adddup2(&actions, channel[1], STDOUT_FILENO))
		die("cannot ask systemctl about the unit '%s': %m", unit);
	error = posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ);
	if (error)
		die("cannot run systemctl to find the unit '%s': %s", unit, strerror(error));
	posix_spawn_file_actions_destroy(&actions);
	close(channel[1]);
	output = fdopen(channel[0], "r");
	if (!output)
		die("out of memory");
	text[fread(text, 1, sizeof(text) - 1, output)] = '\0';
	fclose(output);
	if (waitpid(child, &status, 0) < 0 || status)
		die("systemctl cannot describe the unit '%s'", unit);
	return xasprintf("%.*s", (int)strcspn(text, "\n"), text);
}

int cgroup_open_unit(const char *unit)
{
	char *path;
	int fd;

	if (!*unit || strpbrk(unit, "*?["))
		die_usage("--unit must be the name of one unit, not '%s'", unit);
	path = unit_property(unit, "ControlGroup");
	if (!*path && !strcmp(unit_property(unit, "LoadState"), "not-found"))
		die("no unit '%s'; see 'systemctl list-units'", unit);
	if (!*path)
		die("the unit '%s' is not running", unit);
	fd = cgroup_open(path);
	free(path);
	return fd;
}
