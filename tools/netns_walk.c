// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "netns_walk.h"
#include "util.h"

struct walk {
	void (*visit)(uint64_t inode, const char *name, void *data);
	void *data;
	void *seen;		/* a tree of inode numbers */
	unsigned int hidden;	/* processes that the caller may not look into */
};

static int inode_compare(const void *left, const void *right)
{
	ino_t a = *(const ino_t *)left, b = *(const ino_t *)right;

	return (a > b) - (a < b);
}

/* Gives the inode number of the namespace at @path, or 0 if it is none or has been visited. */
static ino_t walk_enter(struct walk *walk, const char *path)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat st;
	ino_t *inode;

	/* A process that ends meanwhile can give EACCES too, but its link is then gone. */
	if (fd < 0) {
		walk->hidden += errno == EACCES && !lstat(path, &st);
		return 0;
	}
	if (ioctl(fd, NS_GET_NSTYPE) != CLONE_NEWNET || fstat(fd, &st) ||
	    tfind(&st.st_ino, &walk->seen, inode_compare)) {
		close(fd);
		return 0;
	}
	if (setns(fd, CLONE_NEWNET))
		die("cannot enter a network namespace: %m%s",
		    errno == EPERM ? "; this is for the host's root" : "");
	close(fd);
	inode = xcalloc(1, sizeof(*inode));
	*inode = st.st_ino;
	if (!tsearch(inode, &walk->seen, inode_compare))
		die("out of memory");
	return st.st_ino;
}

static void walk_named(struct walk *walk, const char *path, const char *name)
{
	ino_t inode = walk_enter(walk, path);

	if (inode)
		walk->visit(inode, name, walk->data);
}

/* To be freed. It is empty if the process has ended, or the host has only version 1. */
static char *process_cgroup(const char *directory)
{
	char *path = xasprintf("%s/cgroup", directory), *line = NULL, *cgroup = NULL;
	FILE *file = fopen(path, "re");
	size_t size = 0;

	while (file && !cgroup && getline(&line, &size, file) > 0)
		if (!strncmp(line, "0::", 3))
			cgroup = xasprintf("%.*s", (int)strcspn(line + 3, "\n"), line + 3);
	if (file)
		fclose(file);
	free(line);
	free(path);
	return cgroup ?: xcalloc(1, 1);
}

static void walk_process(struct walk *walk, const char *directory)
{
	char *path = xasprintf("%s/ns/net", directory);
	ino_t inode = walk_enter(walk, path);

	if (inode) {
		char *cgroup = process_cgroup(directory);

		walk->visit(inode, cgroup, walk->data);
		free(cgroup);
	}
	free(path);
}

static int process_compare(const void *left, const void *right)
{
	return strverscmp(*(char *const *)left, *(char *const *)right);
}

void netns_walk(void (*visit)(uint64_t inode, const char *name, void *data), void *data)
{
	struct walk walk = { .visit = visit, .data = data };
	glob_t names = {}, processes = {};

	glob("/run/netns/*", GLOB_PERIOD, NULL, &names);
	if (glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes))
		die("cannot list the processes in /proc");
	qsort(processes.gl_pathv, processes.gl_pathc, sizeof(char *), process_compare);

	walk_named(&walk, "/proc/1/ns/net", "host");
	walk.hidden = 0;	/* process 1 comes again below */
	for (size_t i = 0; i < names.gl_pathc; i++)
		walk_named(&walk, names.gl_pathv[i], strrchr(names.gl_pathv[i], '/') + 1);
	for (size_t i = 0; i < processes.gl_pathc; i++)
		walk_process(&walk, processes.gl_pathv[i]);
	if (walk.hidden)
		say("may not look into %u processes, so their namespaces may be missing",
		    walk.hidden);
	globfree(&names);
	globfree(&processes);
	tdestroy(walk.seen, free);
}
