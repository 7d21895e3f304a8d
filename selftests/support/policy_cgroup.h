/* SPDX-License-Identifier: GPL-2.0 */
/* A throwaway cgroup, and programs for it. A failure to set up ends the test. */
#ifndef SELFTESTS_POLICY_CGROUP_H
#define SELFTESTS_POLICY_CGROUP_H

#include <linux/bpf.h>

struct test_cgroup {
	char home[256];
	char path[64];
};

/* Moves the process into a new cgroup, which has the memory controller. */
void test_cgroup_enter(struct test_cgroup *cgroup);
void test_cgroup_leave(const struct test_cgroup *cgroup);

void test_cgroup_set(const struct test_cgroup *cgroup, const char *file, long value);

/* A line of memory.stat, in bytes. */
long test_cgroup_memory(const struct test_cgroup *cgroup, const char *key);

/* The program stays attached until the descriptor that is returned is closed. */
int test_cgroup_attach(const struct test_cgroup *cgroup, enum bpf_prog_type type,
		       enum bpf_attach_type where, const struct bpf_insn *code, int count);
/* The same for any @target, such as a device's index. */
int test_program_attach(int target, enum bpf_prog_type type, enum bpf_attach_type where,
			const struct bpf_insn *code, int count);

#endif
