// SPDX-License-Identifier: GPL-2.0
/* Rings take a small part of whatever limits a program, and go back without its help. */
#include <err.h>
#include <netinet/in.h>
#include <sys/resource.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/knob.h"
#include "selftests/support/local.h"
#include "selftests/support/policy_cgroup.h"

#define SECONDS		200
#define PAIRS		40
#define SLOT_BYTES	((4 + 32 + 128) << 10)
#define LIMIT		(32L << 20)
#define MESSAGE		1000
#define MAP_COUNT	200

FIXTURE(rings) {
	struct test_cgroup cgroup;
	struct local pairs[PAIRS];
};

FIXTURE_SETUP(rings)
{
	local_build(self->pairs, BY_LOOPBACK);
	test_cgroup_enter(&self->cgroup);
	knob_set(KNOB_PARAMETER("idle_ms"), "1000000");
}

FIXTURE_TEARDOWN_PARENT(rings)
{
	knobs_restore();
	rmdir(self->cgroup.path);
}

/* As an unmodified program would, for long enough to migrate and to pair. */
static void talk(struct local *l)
{
	for (int turn = 0; turn < 192; turn++) {
		local_say(l, turn % 2, 10);
		local_hear(l, !(turn % 2), 10);
	}
}

/* Returns the bytes of the slots that the ends then have. */
static long connect_and_talk(struct local *pairs)
{
	long bytes = 0;

	for (struct local *l = pairs; l < pairs + PAIRS; l++) {
		*l = (struct local) { .net = pairs->net };
		pair_create(&l->net, AF_INET, SOCK_STREAM, l->fd);
		talk(l);
	}
	for (int i = 0; i < 2 * PAIRS; i++) {
		int fd = pairs[i / 2].fd[i % 2];
		struct splitstack_session session = { 0 };

		if (socket_info(fd).migrated)
			session = listing_find(fd);
		bytes += session.rx_size ? getpagesize() + session.tx_size + session.rx_size : 0;
	}
	return bytes;
}

struct mappings {
	long count;
	long length;
	long resident;
};

/* The process's slots and views. */
static struct mappings mappings_now(void)
{
	FILE *smaps = fopen("/proc/self/smaps", "re");
	struct mappings sum = { 0 };
	bool ours = false;
	char line[512];

	while (smaps && fgets(line, sizeof(line), smaps)) {
		unsigned long from, to, kib;

		if (sscanf(line, "%lx-%lx", &from, &to) == 2) {
			ours = strstr(line, " rw-s ") ? strstr(line, SPLITSTACK_DEVICE) :
							strstr(line, "splitstack-view");
			sum.count += ours;
			sum.length += ours ? to - from : 0;
		} else if (ours && sscanf(line, "Rss: %lu", &kib) == 1) {
			sum.resident += kib << 10;
		}
	}
	if (!smaps || fclose(smaps))
		err(1, "smaps");
	return sum;
}

TEST_F_TIMEOUT(rings, take_a_tenth_of_a_cgroup, SECONDS)
{
	long bytes;

	test_cgroup_set(&self->cgroup, "memory.max", LIMIT);
	bytes = connect_and_talk(self->pairs);
	EXPECT_LT(LIMIT / 20, bytes);
	EXPECT_GE(LIMIT / 10, bytes);
	EXPECT_LT(0, observe_stats(&self->pairs->net, 0).refused[SPLITSTACK_REASON_MEMORY]);
}

TEST_F_TIMEOUT(rings, keep_below_the_level_at_which_a_cgroup_is_throttled, SECONDS)
{
	test_cgroup_set(&self->cgroup, "memory.high", LIMIT);
	EXPECT_GE(LIMIT / 10, connect_and_talk(self->pairs));
	EXPECT_LT(0, observe_stats(&self->pairs->net, 0).rx_bytes);
}

TEST_F_TIMEOUT(rings, take_a_tenth_of_the_host, SECONDS)
{
	struct splitstack_layout layout = {
		.tx_size = 4 << 20, .rx_size = 4 << 20, .flags = SPLITSTACK_LAYOUT_OPTIONAL,
	};
	struct splitstack_map map;
	long taken = 0;
	int error;

	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_LAYOUT, &layout));
	map = (struct splitstack_map) { .offset = layout.mmap_offset, .length = layout.length };
	while (!(error = listing_ioctl(SPLITSTACK_IOC_MAP, &map))) {
		/* Otherwise it would be emptied after a second, and make room for the next. */
		((struct splitstack_control *)(uintptr_t)map.address)->tx.lent = 1;
		taken += layout.tx_size + layout.rx_size;
	}
	EXPECT_EQ(ENOMEM, error);
	EXPECT_LT(knob_memory("MemTotal") / 20, taken);
	EXPECT_GE(knob_memory("MemTotal") / 10, taken);
}

TEST_F_TIMEOUT(rings, take_a_tenth_of_the_address_space, SECONDS)
{
	const long limit = 2 * LIMIT;

	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &(struct rlimit) { limit, limit }));
	EXPECT_LT(4, connect_and_talk(self->pairs));
	/* A view's size is known only once it is mapped. */
	EXPECT_GE(limit / 10 + SLOT_BYTES, mappings_now().length);
}

/* The library reads the limit as it starts. */
TEST_F_TIMEOUT(rings, take_a_tenth_of_the_mappings, SECONDS)
{
	knob_set("/proc/sys/vm/max_map_count", "200");
	execl("/proc/self/exe", "optional_rings", "--count-mappings", NULL);
	err(1, "execute again");
}

static int count_mappings(void)
{
	static struct local pairs[PAIRS];

	local_build(pairs, BY_LOOPBACK);
	if (connect_and_talk(pairs) < 4 * SLOT_BYTES)
		errx(1, "hardly a session has migrated");
	/* The second end of a shortcut maps its view in any case. */
	if (mappings_now().count > MAP_COUNT / 10 + 1)
		errx(1, "the library has %ld mappings", mappings_now().count);
	return 0;
}

/* Of each slot, the control block stays. */
static bool rings_are_gone(const struct test_cgroup *cgroup, long before)
{
	return mappings_now().resident <= mappings_now().count * getpagesize() &&
	       test_cgroup_memory(cgroup, "kernel") < before + 2 * PAIRS * SLOT_BYTES / 5;
}

TEST_F_TIMEOUT(rings, of_an_idle_process_go_back_and_come_again, SECONDS)
{
	long before = test_cgroup_memory(&self->cgroup, "kernel");
	struct local *l = self->pairs;
	uint64_t carried;

	knob_set(KNOB_PARAMETER("idle_ms"), "1500");
	connect_and_talk(self->pairs);
	ASSERT_LE(2 * PAIRS, observe_stats(&l->net, 0).migrations);
	local_say(l, 0, MESSAGE);
	EXPECT_TRUE(EVENTUALLY(rings_are_gone(&self->cgroup, before)));

	local_hear(l, 1, MESSAGE);
	carried = socket_info(l->fd[1]).rx_bytes;
	talk(l);
	EXPECT_LT(carried, socket_info(l->fd[1]).rx_bytes);
}

/* The program needs all of its limit but for less than the rings have. */
TEST_F_TIMEOUT(rings, go_back_before_the_program_is_killed, SECONDS)
{
	long before = test_cgroup_memory(&self->cgroup, "kernel"), rings, wanted;
	char *memory;

	test_cgroup_set(&self->cgroup, "memory.max", 4 * LIMIT);
	rings = connect_and_talk(self->pairs);
	ASSERT_LT(PAIRS * SLOT_BYTES, rings);
	for (int i = 0; i < PAIRS; i++)
		local_say(&self->pairs[i], 0, MESSAGE);

	wanted = 4 * LIMIT - before - test_cgroup_memory(&self->cgroup, "anon") - rings / 2;
	memory = mmap(NULL, wanted, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ASSERT_NE(MAP_FAILED, memory);
	for (long at = 0; at < wanted; at += getpagesize())
		memory[at] = 1;
	EXPECT_LT(0, observe_stats(&self->pairs->net, 0).recalled[SPLITSTACK_REASON_MEMORY]);
	for (int i = 0; i < PAIRS; i++)
		local_hear(&self->pairs[i], 1, MESSAGE);
}

TEST_F_TIMEOUT(rings, stay_while_the_program_uses_bytes_in_them, SECONDS)
{
	struct splitstack_buffer borrowed, reserved;
	struct local *l = self->pairs;
	int other[2];

	pair_create(&l->net, AF_INET, SOCK_STREAM, l->fd);
	pair_create(&l->net, AF_INET, SOCK_STREAM, other);
	ASSERT_TRUE(socket_migrate(l->fd[1]) && socket_migrate(other[0]));
	local_say(l, 0, MESSAGE);
	ASSERT_EQ(MESSAGE, splitstack_borrow(l->fd[1], &borrowed, MESSAGE, 0, NULL, NULL));
	ASSERT_EQ(0, splitstack_reserve(other[0], &reserved, 8 * MESSAGE));
	memcpy(reserved.data, checked_bytes(0), reserved.len);
	ASSERT_EQ(2 * (2 * SLOT_BYTES - getpagesize()), mappings_now().resident);

	ASSERT_EQ(0, listing_ioctl(SPLITSTACK_IOC_RECALL, &(struct splitstack_recall) { 0 }));
	sleep(2);	/* the module has had a look */
	EXPECT_TRUE(checked_match(borrowed.data, borrowed.len, 0));
	EXPECT_TRUE(checked_match(reserved.data, reserved.len, 0));
	EXPECT_EQ(8 * MESSAGE, splitstack_commit(other[0], &reserved, 0, NULL, 0));
	splitstack_release(&borrowed);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "--count-mappings"))
		return count_mappings();
	return test_harness_run(argc, argv);
}
