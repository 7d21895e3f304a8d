// SPDX-License-Identifier: GPL-2.0
/* One program's sessions hold up neither the administrator, nor others, nor the host's BPF. */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/compat.h"
#include "selftests/support/local.h"
#include "selftests/support/policy_cgroup.h"
#include "selftests/support/withheld.h"

#define SECONDS		120
#define STALLED		8
#define MESSAGE		100

FIXTURE(neighbours) {
	struct local l;
};

FIXTURE_SETUP(neighbours)
{
	local_create(&self->l, BY_LOOPBACK, AF_INET);
}

FIXTURE_TEARDOWN_PARENT(neighbours)
{
	EXPECT_EQ(0, listing_ioctl(SPLITSTACK_IOC_HOST,
				   &(struct splitstack_host) { .flags = SPLITSTACK_HOST_ENABLE }));
}

static char *missing_page;

/* Nobody serves the page's faults until the descriptor that is returned is closed. */
static int missing_page_create(void)
{
	char *pages = mmap(NULL, 2 * getpagesize(), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	missing_page = pages + getpagesize();
	return pages_withhold(missing_page, 1);
}

/* The kernel reads the first half of the option before it locks the socket, and the rest after. */
static long stall(int fd)
{
	return setsockopt(fd, SOL_SOCKET, SO_LINGER, missing_page - sizeof(int),
			  sizeof(struct linger));
}

TEST_F_TIMEOUT(neighbours, a_locked_socket_holds_up_no_recall_but_its_own, SECONDS)
{
	struct splitstack_host off = { .flags = SPLITSTACK_HOST_DISABLE };
	struct splitstack_recall recall = { .choice = listing_choose(self->l.fd[0]) };
	struct local stalled[STALLED];
	struct task tasks[STALLED];
	int faults = missing_page_create();

	for (int i = 0; i < STALLED; i++) {
		stalled[i] = self->l;
		local_connect(&stalled[i], AF_INET);
		local_reach(&stalled[i], SPLITSTACK_PAIRING_PAIRED);
		local_say(&stalled[i], 0, MESSAGE);
		local_say(&stalled[i], 1, MESSAGE);
		ASSERT_TRUE(task_blocks(&tasks[i], stall, stalled[i].fd[0]));
	}
	EXPECT_EQ(0, listing_ioctl(SPLITSTACK_IOC_HOST, &off));
	EXPECT_EQ(STALLED, observe_stats(&self->l.net, 0).sessions);
	for (int i = 0; i < STALLED; i++)
		local_hear(&stalled[i], 1, MESSAGE);

	off.flags = SPLITSTACK_HOST_ENABLE;
	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_HOST, &off));
	local_reach(&self->l, SPLITSTACK_PAIRING_PAIRED);
	EXPECT_EQ(0, listing_ioctl(SPLITSTACK_IOC_RECALL, &recall));
	EXPECT_EQ(1, recall.recalled);

	close(faults);
	EXPECT_TRUE(EVENTUALLY(!observe_stats(&self->l.net, 0).sessions));
	for (int i = 0; i < STALLED; i++) {
		EXPECT_EQ(0, task_finish(&tasks[i]));
		local_hear(&stalled[i], 0, MESSAGE);
	}
}

static int sockmap_create(void)
{
	union bpf_attr attr = {
		.map_type = BPF_MAP_TYPE_SOCKMAP, .key_size = 4, .value_size = 4, .max_entries = 1,
	};
	int map = syscall(SYS_bpf, BPF_MAP_CREATE, &attr, offsetof(union bpf_attr, map_flags));

	if (map < 0)
		err(1, "create a sockmap");
	return map;
}

/* Adds @fd, or with -1 empties the map. */
static long sockmap_set(int map, int fd)
{
	union bpf_attr attr;
	int key = 0;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	attr.key = (uintptr_t)&key;
	attr.value = fd < 0 ? 0 : (uintptr_t)&fd;
	return syscall(SYS_bpf, fd < 0 ? BPF_MAP_DELETE_ELEM : BPF_MAP_UPDATE_ELEM, &attr,
		       sizeof(attr));
}

/* A program that passes every arrival, which then reaches the socket through the map. */
static void sockmap_attach_verdict(int map)
{
	static const struct bpf_insn pass[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = SK_PASS },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;
	int program;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SK_SKB;
	attr.insns = (uintptr_t)pass;
	attr.insn_cnt = ARRAY_SIZE(pass);
	attr.license = (uintptr_t)"GPL";
	program = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
	memset(&attr, 0, sizeof(attr));
	attr.target_fd = map;
	attr.attach_bpf_fd = program;
	attr.attach_type = BPF_SK_SKB_VERDICT;
	if (syscall(SYS_bpf, BPF_PROG_ATTACH, &attr, sizeof(attr)))
		err(1, "attach a verdict");
}

TEST_F_TIMEOUT(neighbours, a_sockmap_takes_a_socket_at_once, SECONDS)
{
	struct local *l = &self->l;
	int map = sockmap_create();
	uint64_t carried;

	local_say(l, 0, MESSAGE);
	carried = socket_info(l->fd[1]).tx_bytes;
	ASSERT_EQ(0, sockmap_set(map, l->fd[1]));
	local_say(l, 1, MESSAGE);
	local_hear(l, 1, MESSAGE);
	local_hear(l, 0, MESSAGE);
	EXPECT_EQ(carried, socket_info(l->fd[1]).tx_bytes);
	ASSERT_EQ(0, sockmap_set(map, -1));
	local_reach(l, SPLITSTACK_PAIRING_PAIRED);
}

/* No hook of the owner's sees this, and the map saves the module's callbacks. */
TEST_F_TIMEOUT(neighbours, another_process_adds_a_socket_to_a_sockmap, SECONDS)
{
	struct local *l = &self->l;
	int map = sockmap_create();
	pid_t child;

	sockmap_attach_verdict(map);
	for (int shortcut = 1; shortcut >= 0; shortcut--) {
		ASSERT_EQ(0, splitstack_set(l->fd[1], SPLITSTACK_OPTION_SHORTCUT, shortcut));
		ASSERT_TRUE(EVENTUALLY((local_converse(l), socket_info(l->fd[1]).migrated)));
		local_say(l, 0, MESSAGE);
		child = fork();
		if (!child)
			_exit(!!sockmap_set(map, l->fd[1]));
		ASSERT_TRUE(exits_well(child));
		local_say(l, 0, MESSAGE);
		ASSERT_TRUE(EVENTUALLY(!listing_find(l->fd[1]).migrated));
		local_hear(l, 1, 2 * MESSAGE);
		local_converse(l);
		EXPECT_EQ(SPLITSTACK_REASON_POLICY, socket_info(l->fd[1]).reason);
		ASSERT_EQ(0, sockmap_set(map, -1));
	}
	EXPECT_TRUE(socket_migrate(l->fd[1]));
}

TEST_HARNESS_MAIN
