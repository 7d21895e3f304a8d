// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "observe.h"
#include "policy_cgroup.h"

#define ROOT	"/sys/fs/cgroup"

static FILE *cgroup_open(const char *directory, const char *name, const char *mode)
{
	char path[512];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	file = fopen(path, mode);
	if (!file)
		err(1, "%s", path);
	return file;
}

static void cgroup_write(const char *directory, const char *name, const char *text)
{
	FILE *file = cgroup_open(directory, name, "we");

	if (fputs(text, file) < 0 || fclose(file))
		err(1, "write %s to %s", text, name);
}

void test_cgroup_enter(struct test_cgroup *cgroup)
{
	FILE *file = cgroup_open("/proc/self", "cgroup", "re");
	char home[200];

	if (fscanf(file, "0::%199s", home) != 1)
		errx(1, "the process is in no cgroup of version 2");
	fclose(file);
	snprintf(cgroup->home, sizeof(cgroup->home), ROOT "%s", home);
	snprintf(cgroup->path, sizeof(cgroup->path), ROOT "/test-%d", getpid());
	cgroup_write(ROOT, "cgroup.subtree_control", "+memory");
	if (mkdir(cgroup->path, 0755))
		err(1, "%s", cgroup->path);
	cgroup_write(cgroup->path, "cgroup.procs", "0");
}

void test_cgroup_leave(const struct test_cgroup *cgroup)
{
	cgroup_write(cgroup->home, "cgroup.procs", "0");
	/* An outboard thread outlasts its sessions. */
	if (!EVENTUALLY(!rmdir(cgroup->path)))
		err(1, "%s", cgroup->path);
}

void test_cgroup_set(const struct test_cgroup *cgroup, const char *file, long value)
{
	char text[32];

	snprintf(text, sizeof(text), "%ld", value);
	cgroup_write(cgroup->path, file, text);
}

long test_cgroup_memory(const struct test_cgroup *cgroup, const char *key)
{
	FILE *file = cgroup_open(cgroup->path, "memory.stat", "re");
	char name[64];
	long value;

	do {
		if (fscanf(file, "%63s %ld", name, &value) != 2)
			errx(1, "no %s in memory.stat", key);
	} while (strcmp(name, key));
	fclose(file);
	return value;
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	int fd = syscall(SYS_bpf, command, attr, sizeof(*attr));

	if (fd < 0)
		err(1, "BPF command %d", command);
	return fd;
}

int test_program_attach(int target, enum bpf_prog_type type, enum bpf_attach_type where,
			const struct bpf_insn *code, int count)
{
	union bpf_attr attr;
	int program, link;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = type;
	attr.expected_attach_type = where;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = count;
	attr.license = (uintptr_t)"GPL";
	program = bpf(BPF_PROG_LOAD, &attr);

	memset(&attr, 0, sizeof(attr));
	attr.link_create.prog_fd = program;
	attr.link_create.target_fd = target;
	attr.link_create.attach_type = where;
	link = bpf(BPF_LINK_CREATE, &attr);
	close(program);
	return link;
}

int test_cgroup_attach(const struct test_cgroup *cgroup, enum bpf_prog_type type,
		       enum bpf_attach_type where, const struct bpf_insn *code, int count)
{
	int directory = open(cgroup->path, O_RDONLY | O_CLOEXEC);
	int link = test_program_attach(directory, type, where, code, count);

	close(directory);
	return link;
}
