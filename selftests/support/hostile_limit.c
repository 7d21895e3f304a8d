// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hostile_limit.h"
#include "observe.h"

#define FILE_MAX	"/proc/sys/fs/file-max"
#define CGROUP		"/sys/fs/cgroup/hostile"
#define FAILSLAB	"/sys/kernel/debug/failslab"
#define FAIL_PAGE	"/sys/kernel/debug/fail_page_alloc"
#define PROFILE		"splitstack_hostile"
#define RULES		"flags=(attach_disconnected) { file, capability, signal, deny network, }"
#define PARSER		"/sbin/apparmor_parser --replace --skip-cache --quiet --jobs 0"

static char usual_file_max[32];
static pid_t owner;		/* that changed it */
static int fail_nth = -1;

static void file_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err(1, "write %s to %s", text, path);
	close(fd);
}

static void file_max_restore(void)
{
	if (getpid() == owner)
		file_write(FILE_MAX, usual_file_max);
}

static void file_max_exhaust(void)
{
	int fd = open(FILE_MAX, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || read(fd, usual_file_max, sizeof(usual_file_max) - 1) < 1)
		err(1, FILE_MAX);
	close(fd);
	/* A test that gives up must not leave the next without files. */
	if (!owner)
		atexit(file_max_restore);
	owner = getpid();
	file_write(FILE_MAX, "0");
}

/* It stays loaded, and confines only those who ask. An explicit denial is not logged. */
static void profile_load(void)
{
	static bool loaded;

	if (!loaded && system("echo 'profile " PROFILE " " RULES "' | " PARSER))
		errx(1, "cannot load the AppArmor profile");
	loaded = true;
}

static void cgroup_create(void)
{
	file_write("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	if (mkdir(CGROUP, 0755) && errno != EEXIST)
		err(1, CGROUP);
	file_write(CGROUP "/memory.max", "0");
}

static void faults_allow(void)
{
	file_write(FAILSLAB "/verbose", "0");
	file_write(FAILSLAB "/ignore-gfp-wait", "0");
	file_write(FAIL_PAGE "/verbose", "0");
	file_write(FAIL_PAGE "/ignore-gfp-wait", "0");
	file_write(FAIL_PAGE "/min-order", "0");
}

void hostile_limit_begin(enum hostile_limit limit)
{
	if (limit == HOSTILE_NO_FILES)
		file_max_exhaust();
	else if (limit == HOSTILE_NO_NETWORK)
		profile_load();
	else if (limit == HOSTILE_NO_MEMORY)
		cgroup_create();
	else if (limit == HOSTILE_FAULTS)
		faults_allow();
}

void hostile_limit_end(enum hostile_limit limit)
{
	if (limit == HOSTILE_NO_FILES)
		file_max_restore();
	else if (limit == HOSTILE_NO_MEMORY && !EVENTUALLY(!rmdir(CGROUP)))
		err(1, CGROUP);
}

void hostile_limit_enter(enum hostile_limit limit)
{
	int cgroup = -1;

	switch (limit) {
	case HOSTILE_NO_NETWORK:
		file_write("/proc/thread-self/attr/apparmor/current", "changeprofile " PROFILE);
		break;
	case HOSTILE_NO_DESCRIPTORS:
		if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, 1 }))
			err(1, "setrlimit");
		break;
	case HOSTILE_NO_MEMORY:
		/* With nobody to kill, the cgroup fails the allocation. */
		file_write("/proc/self/oom_score_adj", "-1000");
		cgroup = open(CGROUP "/cgroup.procs", O_WRONLY | O_CLOEXEC);
		break;
	case HOSTILE_FAULTS:
		fail_nth = open("/proc/thread-self/fail-nth", O_RDWR | O_CLOEXEC);
		if (fail_nth < 0)
			err(1, "fail-nth");
		break;
	default:
		break;
	}
	if (syscall(SYS_setresuid, HOSTILE_USER, HOSTILE_USER, HOSTILE_USER))
		err(1, "give up root");
	/* Last, since new credentials need memory. */
	if (limit == HOSTILE_NO_MEMORY && (write(cgroup, "0", 1) != 1 || close(cgroup)))
		err(1, "enter the cgroup");
}

int hostile_limit_error(enum hostile_limit limit)
{
	return limit == HOSTILE_NO_FILES ? ENFILE : limit == HOSTILE_NO_NETWORK ? EACCES :
	       limit == HOSTILE_NO_DESCRIPTORS ? EMFILE : 0;
}

void hostile_fault_arm(int nth)
{
	char text[16];

	if (write(fail_nth, text, snprintf(text, sizeof(text), "%d", nth)) < 0)
		err(1, "fail-nth");
}

bool hostile_fault_disarm(void)
{
	char left[16];

	if (pread(fail_nth, left, sizeof(left), 0) < 1)
		err(1, "fail-nth");
	hostile_fault_arm(0);
	return left[0] == '0';
}
