// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "ledger.h"
#include "scarcity.h"
#include "selftests/support/observe.h"
#include "selftests/support/policy_cgroup.h"

#define KIB		1024L
#define PAGE_KIB	4
#define BALLAST_KIB	2048
/* Ample for all but the sockets' queues. */
#define PROCESSES_KIB	3072
#define THREAD_KIB	192
#define CONNECTION_KIB	16
/* What the library may need for itself, however little the program takes. */
#define LIBRARY_KIB	1024

static struct test_cgroup cgroup;
static char tcp_mem_usual[80];
static int tcp_mem;
static bool squeezing;

static void tcp_mem_write(const char *text)
{
	if (pwrite(tcp_mem, text, strlen(text), 0) < 0)
		err(1, "set tcp_mem");
}

static void tcp_mem_restore(void)
{
	tcp_mem_write(tcp_mem_usual);
	squeezing = false;
}

static void tcp_mem_leave(long kib)
{
	long base = BALLAST_KIB / PAGE_KIB, pages = kib / PAGE_KIB;
	char text[80];

	snprintf(text, sizeof(text), "%ld %ld %ld\n", base + pages / 2, base + pages * 2 / 3,
		 base + pages);
	tcp_mem_write(text);
}

void scarcity_init(void)
{
	tcp_mem = open("/proc/sys/net/ipv4/tcp_mem", O_RDWR | O_CLOEXEC);
	if (tcp_mem < 0 || read(tcp_mem, tcp_mem_usual, sizeof(tcp_mem_usual) - 1) <= 0)
		err(1, "tcp_mem");
	atexit(tcp_mem_restore);
	network_ballast(BALLAST_KIB * KIB);
	/* This turns the memory controller on, and names the cgroup that each run makes anew. */
	test_cgroup_enter(&cgroup);
	test_cgroup_leave(&cgroup);
}

void scarcity_begin(const struct plan *plan, long kernel_peak)
{
	long tight_kib = PROCESSES_KIB + THREAD_KIB * plan->threads +
			 CONNECTION_KIB * plan->connection_count + plan->amount;

	if (mkdir(cgroup.path, 0755))
		err(1, "%s", cgroup.path);
	test_cgroup_set(&cgroup, "memory.oom.group", 1);
	if (plan->limit == LIMIT_CGROUP_ROOMY && kernel_peak)
		test_cgroup_set(&cgroup, "memory.max",
				kernel_peak * plan->amount / 100 + LIBRARY_KIB * KIB);
	else if (plan->limit == LIMIT_CGROUP_TIGHT)
		test_cgroup_set(&cgroup, "memory.max", tight_kib * KIB);
	else if (plan->limit == LIMIT_TCP_MEM)
		tcp_mem_leave(plan->amount);
}

void scarcity_end(void)
{
	tcp_mem_restore();
	if (!EVENTUALLY(!rmdir(cgroup.path)))
		err(1, "%s", cgroup.path);
}

void scarcity_join(void)
{
	test_cgroup_set(&cgroup, "cgroup.procs", 0);
}

int64_t scarcity_follow(const struct plan *plan, int64_t elapsed)
{
	int64_t start = plan->squeeze_at_ms * MS, end = start + plan->amount * MS;

	if (plan->limit != LIMIT_TCP_SQUEEZE)
		return INT64_MAX;
	if (elapsed < start)
		return start - elapsed;
	if (elapsed >= end) {
		if (squeezing)
			tcp_mem_restore();
		return INT64_MAX;
	}
	if (!squeezing)
		tcp_mem_write("1 2 3\n");
	squeezing = true;
	return end - elapsed;
}

void scarcity_kill_all(void)
{
	test_cgroup_set(&cgroup, "cgroup.kill", 1);
}

/* The number that follows @key in one of the cgroup's files. */
static long cgroup_number(const char *file, const char *key)
{
	char path[128], text[256] = "";
	int fd;

	snprintf(path, sizeof(path), "%s/%s", cgroup.path, file);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || !strstr(text, key))
		err(1, "%s", path);
	close(fd);
	return atol(strstr(text, key) + strlen(key));
}

bool scarcity_has_killed(void)
{
	return cgroup_number("memory.events", "oom_kill ");
}

long scarcity_peak(void)
{
	return cgroup_number("memory.peak", "");
}

int64_t scarcity_cpu_time(void)
{
	return cgroup_number("cpu.stat", "usage_usec ") * (MS / 1000);
}
