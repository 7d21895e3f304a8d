// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "knob.h"

#define CHANGES_MAX	16

static struct changes {
	int count;
	struct change {
		char path[128];
		char before[64];
	} list[CHANGES_MAX];
} *changes;

static __attribute__((constructor)) void knobs_init(void)
{
	changes = mmap(NULL, sizeof(*changes), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	if (changes == MAP_FAILED)
		err(1, "mmap");
}

/* Only the first network namespace shows them all. */
static int knob_open(const char *path)
{
	int own = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
	int first = open("/proc/1/ns/net", O_RDONLY | O_CLOEXEC);
	int fd = setns(first, CLONE_NEWNET) ?: open(path, O_RDWR | O_CLOEXEC);

	if (fd < 0 || setns(own, CLONE_NEWNET))
		err(1, "%s", path);
	close(own);
	close(first);
	return fd;
}

static void knob_write(int fd, const char *path, const char *text)
{
	if (pwrite(fd, text, strlen(text), 0) < 0)
		err(1, "write %s to %s", text, path);
	close(fd);
}

void knob_set(const char *path, const char *text)
{
	struct change change = { 0 };
	int fd = knob_open(path);

	snprintf(change.path, sizeof(change.path), "%s", path);
	if (changes->count == CHANGES_MAX || read(fd, change.before, sizeof(change.before) - 1) < 1)
		errx(1, "cannot save %s", path);
	changes->list[changes->count++] = change;
	knob_write(fd, path, text);
}

void knobs_restore(void)
{
	while (changes->count) {
		const struct change *change = &changes->list[--changes->count];

		knob_write(knob_open(change->path), change->path, change->before);
	}
}

long knob_memory(const char *key)
{
	FILE *file = fopen("/proc/meminfo", "re");
	char name[64];
	long kib;

	do {
		if (!file || fscanf(file, " %63[^:]: %ld%*[^\n]", name, &kib) != 2)
			errx(1, "no %s in /proc/meminfo", key);
	} while (strcmp(name, key));
	fclose(file);
	return kib << 10;
}

bool knob_kernel_is_debug(void)
{
	return !access("/sys/kernel/debug/failslab", F_OK);
}
