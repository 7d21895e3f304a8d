// SPDX-License-Identifier: GPL-2.0
/* The administrator's limits, what is charged to whom, and the cost of many connections. */
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/knob.h"
#include "selftests/support/policy_cgroup.h"
#include "uapi/splitstack.h"

#define SECONDS		3000
#define FLOWS		16
#define MESSAGE		100
#define BULK		(4 << 20)
#define SLOT_BYTES	((4 + 32 + 128) << 10)	/* the control block and the first rings */
#define CONNECTIONS	10000
#define BUSY		1000
#define SPARE_SLOTS	64
#define IDLE_BYTES	1024
#define IDLE_BYTES_PADDED	1536

static const char *const parameters[] = {
	"process_sessions", "process_mbytes", "user_sessions", "user_mbytes", "idle_ms",
};

static FILE *parameter_open(const char *name, const char *mode)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/module/splitstack/parameters/%s", name);
	file = fopen(path, mode);
	if (!file)
		err(1, "%s", path);
	return file;
}

static unsigned int parameter_get(const char *name)
{
	FILE *file = parameter_open(name, "re");
	unsigned int value;

	if (fscanf(file, "%u", &value) != 1)
		errx(1, "%s is not a number", name);
	fclose(file);
	return value;
}

static void parameter_set(const char *name, unsigned int value)
{
	FILE *file = parameter_open(name, "we");

	if (fprintf(file, "%u", value) < 0 || fclose(file))
		err(1, "set %s", name);
}

FIXTURE(limits) {
	unsigned int saved[ARRAY_SIZE(parameters)];
	struct network net;
	struct flow flows[FLOWS];
	int device;
};

FIXTURE_SETUP(limits)
{
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		self->saved[i] = parameter_get(parameters[i]);
	parameter_set("idle_ms", SECONDS * 1000);
	self->device = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);
	ASSERT_LE(0, self->device);
	network_create(&self->net, LINK_LOOPBACK);
	for (int i = 0; i < FLOWS; i++) {
		flow_open(&self->flows[i], &self->net, AF_INET, i & 1 ? SOCK_DGRAM : SOCK_STREAM);
		ASSERT_EQ(0, splitstack_return(self->flows[i].fd[1]));
	}
}

/* In the parent, which is still root however the case ended. */
FIXTURE_TEARDOWN_PARENT(limits)
{
	for (size_t i = 0; i < ARRAY_SIZE(parameters); i++)
		parameter_set(parameters[i], self->saved[i]);
}

static struct splitstack_stats counters(int device)
{
	struct splitstack_stats stats;

	if (ioctl(device, SPLITSTACK_IOC_STATS, &stats))
		err(1, "SPLITSTACK_IOC_STATS");
	return stats;
}

static void exchange(struct flow *flow)
{
	flow_transfer(flow, 0, MESSAGE);
	flow_transfer(flow, 1, MESSAGE);
}

/* Tries to migrate end 0 of each flow. Returns how many did; all must work. */
static int migrate_some(struct flow *flows, int count)
{
	int migrated = 0;

	for (int i = 0; i < count; i++)
		migrated += !splitstack_migrate(flows[i].fd[0]);
	for (int i = 0; i < count; i++)
		exchange(&flows[i]);
	return migrated;
}

/* The real user is the one that is charged. Each case has its own, with nothing to its name. */
static void become_user(uid_t uid)
{
	if (setresuid(uid, -1, -1))
		err(1, "setresuid");
}

/* The same in a new process of @uid. */
static int migrate_some_as(uid_t uid, const struct network *net, int count)
{
	struct flow flows[FLOWS];
	pid_t child = fork();
	int status;

	if (!child) {
		become_user(uid);
		for (int i = 0; i < count; i++)
			flow_open(&flows[i], net, AF_INET, SOCK_STREAM);
		_exit(100 + migrate_some(flows, count));
	}
	if (child < 0 || waitpid(child, &status, 0) != child || !WIFEXITED(status))
		errx(1, "the child failed");
	return WEXITSTATUS(status) - 100;
}

/* Also the traffic of limits.sh. It exits with sessions migrated and data unread. */
TEST_F_TIMEOUT(limits, defaults, SECONDS)
{
	EXPECT_EQ(FLOWS, migrate_some(self->flows, FLOWS));
	EXPECT_EQ(0, counters(self->device).refused[SPLITSTACK_REASON_LIMIT]);
	EXPECT_LT(0, counters(self->device).tx_bytes);
	EXPECT_LT(0, counters(self->device).rx_bytes);
	for (int i = 0; i < FLOWS; i++) {
		self->flows[i].goal[1] += MESSAGE;
		EXPECT_EQ(MESSAGE, flow_send(&self->flows[i], 1));
	}
}

TEST_F_TIMEOUT(limits, process_sessions, SECONDS)
{
	struct flow *last = &self->flows[FLOWS - 1];

	parameter_set("process_sessions", 3);
	EXPECT_EQ(3, migrate_some(self->flows, FLOWS));
	EXPECT_LE(FLOWS - 3, counters(self->device).refused[SPLITSTACK_REASON_LIMIT]);
	EXPECT_EQ(0, socket_info(last->fd[0]).migrations);
	EXPECT_EQ(3, migrate_some_as(0, &self->net, 4));

	/* The header promises EAGAIN, and a reason, for a session that stays in the kernel. */
	EXPECT_EQ(-1, splitstack_migrate(last->fd[0]));
	EXPECT_EQ(EAGAIN, errno);
	EXPECT_EQ(SPLITSTACK_REASON_LIMIT, socket_info(last->fd[0]).reason);

	flow_close(&self->flows[0]);
	EXPECT_TRUE(socket_migrate(last->fd[0]));
	parameter_set("process_sessions", 4);
	EXPECT_TRUE(socket_migrate(last[-1].fd[0]));
}

TEST_F_TIMEOUT(limits, no_sessions, SECONDS)
{
	parameter_set("process_sessions", 0);
	for (int i = 0; i < 100; i++)
		exchange(&self->flows[i % 2]);
	EXPECT_EQ(0, counters(self->device).migrations);
	EXPECT_LT(0, counters(self->device).refused[SPLITSTACK_REASON_LIMIT]);
}

TEST_F_TIMEOUT(limits, process_memory, SECONDS)
{
	parameter_set("process_mbytes", 1);
	EXPECT_EQ((1 << 20) / SLOT_BYTES, migrate_some(self->flows, FLOWS));
	EXPECT_LT(0, counters(self->device).refused[SPLITSTACK_REASON_LIMIT]);
}

TEST_F_TIMEOUT(limits, rings_cannot_grow, SECONDS)
{
	struct flow *flow = &self->flows[0];
	int size = BULK;

	parameter_set("process_sessions", 1);
	ASSERT_EQ(0, setsockopt(flow->fd[0], SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)));
	ASSERT_TRUE(socket_migrate(flow->fd[0]));
	flow->goal[0] += BULK;
	flow->goal[1] += BULK;
	while (flow->sent[0] < BULK && flow_send(flow, 0) > 0)
		;
	flows_deliver(flow, 1);
	EXPECT_LT(0, socket_info(flow->fd[0]).tx_bytes);
	EXPECT_LT(0, counters(self->device).refused[SPLITSTACK_REASON_LIMIT]);
	EXPECT_EQ(0, counters(self->device).resizes);
}

TEST_F_TIMEOUT(limits, user_sessions, SECONDS)
{
	uint64_t start = flow_clock_ns();
	uid_t user = 100000 + 2 * getpid();

	parameter_set("user_sessions", 5);
	become_user(user);
	EXPECT_EQ(3, migrate_some(self->flows, 3));
	EXPECT_EQ(2, migrate_some_as(user, &self->net, 4));
	EXPECT_LE(2, counters(self->device).refused[SPLITSTACK_REASON_LIMIT]);
	EXPECT_EQ(5, migrate_some_as(user + 1, &self->net, 6));

	while (splitstack_migrate(self->flows[3].fd[0]))
		flow_wait(start, "the dead process's share");
}

TEST_F_TIMEOUT(limits, user_memory, SECONDS)
{
	uid_t user = 100000 + 2 * getpid();

	parameter_set("user_mbytes", 1);
	become_user(user);
	EXPECT_EQ(4, migrate_some(self->flows, 4));
	EXPECT_EQ((1 << 20) / SLOT_BYTES - 4, migrate_some_as(user, &self->net, 4));
	EXPECT_LT(0, counters(self->device).refused[SPLITSTACK_REASON_LIMIT]);
}

/* The statistics lag by a batch of pages for each CPU. */
TEST_F_TIMEOUT(limits, rings_are_charged, SECONDS)
{
	uint64_t start = flow_clock_ns();
	struct test_cgroup cgroup;

	test_cgroup_enter(&cgroup);
	ASSERT_GT(SLOT_BYTES, test_cgroup_memory(&cgroup, "kernel"));
	ASSERT_EQ(FLOWS, migrate_some(self->flows, FLOWS));
	while (test_cgroup_memory(&cgroup, "kernel") < FLOWS * SLOT_BYTES)
		flow_wait(start, "the charge");
	test_cgroup_leave(&cgroup);
}

/* Gaining speed must not cost a program its life, nor the memory that it needs. */
TEST_F_TIMEOUT(limits, full_cgroup, SECONDS)
{
	struct test_cgroup cgroup;
	int migrated;

	test_cgroup_enter(&cgroup);
	test_cgroup_set(&cgroup, "memory.max", FLOWS / 2 * SLOT_BYTES);
	migrated = migrate_some(self->flows, FLOWS);
	test_cgroup_leave(&cgroup);
	EXPECT_GT(FLOWS / 2, migrated);
	EXPECT_LT(0, counters(self->device).refused[SPLITSTACK_REASON_MEMORY]);
}

static int open_as(uid_t uid, gid_t gid)
{
	int fd;

	if (setgroups(0, NULL) || setegid(gid) || seteuid(uid))
		err(1, "change the user");
	fd = open(SPLITSTACK_DEVICE, O_RDONLY);
	fd = fd < 0 ? errno : close(fd);
	if (seteuid(0))
		err(1, "seteuid");
	return fd;
}

TEST(device_is_for_root_and_one_group)
{
	struct stat device;

	ASSERT_EQ(0, stat(SPLITSTACK_DEVICE, &device));
	EXPECT_EQ(S_IFCHR | 0660, device.st_mode);
	EXPECT_EQ(0, device.st_uid);
	EXPECT_EQ(0, open_as(12345, device.st_gid));
	EXPECT_EQ(EACCES, open_as(12345, device.st_gid + 1));
}

/* A listener for each thousand keeps the search for a free port short. */
static void connect_many(const struct network *net, struct flow *flows, int count)
{
	struct sockaddr_storage address;
	socklen_t len = sizeof(address);
	int listener = network_socket(net, 1, AF_INET, SOCK_STREAM);

	if (listen(listener, 16) || getsockname(listener, (struct sockaddr *)&address, &len))
		err(1, "listen");
	for (struct flow *flow = flows; flow < flows + count; flow++) {
		*flow = (struct flow) { .family = AF_INET, .type = SOCK_STREAM };
		flow->fd[1] = socket(AF_INET, SOCK_STREAM, 0);
		if (connect(flow->fd[1], (struct sockaddr *)&address, len))
			err(1, "connect");
		flow->fd[0] = accept(listener, NULL, NULL);
		if (flow->fd[0] < 0 || splitstack_return(flow->fd[1]))
			err(1, "accept");
	}
	close(listener);
}

/* Four calls, if nothing is late. */
static void exchange_quickly(struct flow *flow)
{
	for (int end = 0; end < 2; end++) {
		flow->goal[end]++;
		flow_send(flow, end);
		flow_receive(flow, !end);
	}
	flows_deliver(flow, 1);
}

/* In nanoseconds, which are instructions under the runner's --icount. */
static uint64_t time_exchange(struct flow *flows)
{
	uint64_t best = UINT64_MAX;

	for (int i = 0; i < BUSY; i++)
		if (!socket_migrate(flows[i].fd[0]))
			errx(1, "busy connection %d stays in the kernel", i);
	for (int round = 0; round < 3; round++) {
		uint64_t start = flow_clock_ns(), took;

		for (int i = 0; i < BUSY; i++)
			exchange_quickly(&flows[i]);
		took = flow_clock_ns() - start;
		best = took < best ? took : best;
	}
	return best / BUSY;
}

/* Each has its turn in the library, and is left for the watchdog to recall. */
static void let_go_idle(int device, struct flow *flows, int count)
{
	uint64_t before = counters(device).sessions;

	parameter_set("idle_ms", 1);
	for (int i = 0; i < count; i++) {
		uint64_t start = flow_clock_ns();

		while (splitstack_migrate(flows[i].fd[0]) &&
		       !socket_info(flows[i].fd[0]).migrations)
			flow_wait(start, "a migration");
		while ((i % 16 == 15 || i == count - 1) && socket_info(flows[i].fd[0]).migrated)
			flow_wait(start, "the watchdog");
	}
	if (counters(device).sessions > before + 16)
		errx(1, "idle sessions stay migrated");
	parameter_set("idle_ms", SECONDS * 1000);
}

static int count_slots(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	int count = 0;

	if (!maps)
		err(1, "maps");
	while (fgets(line, sizeof(line), maps))
		count += !!strstr(line, SPLITSTACK_DEVICE);
	fclose(maps);
	return count;
}

/* All that the module and the library hold, but for slots. */
static long memory_used(const struct test_cgroup *cgroup)
{
	return test_cgroup_memory(cgroup, "slab_unreclaimable") +
	       test_cgroup_memory(cgroup, "anon") + test_cgroup_memory(cgroup, "percpu");
}

TEST_F_TIMEOUT(limits, many_connections, SECONDS)
{
	int count = atoi(getenv("SPLITSTACK_TEST_CONNECTIONS") ?: "0") ?: CONNECTIONS;
	struct rlimit files = { 2 * count + 1000, 2 * count + 1000 };
	struct flow *flows = calloc(count, sizeof(*flows));
	struct test_cgroup cgroup;
	uint64_t few, many;
	long added;

	ASSERT_NE(NULL, flows);
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &files));
	test_cgroup_enter(&cgroup);
	connect_many(&self->net, flows, BUSY);
	few = time_exchange(flows);

	for (int i = BUSY; i < count; i += BUSY)
		connect_many(&self->net, flows + i, count - i < BUSY ? count - i : BUSY);
	added = -memory_used(&cgroup);
	let_go_idle(self->device, flows + BUSY, count - BUSY);
	added = (added + memory_used(&cgroup)) / (count - BUSY);
	many = time_exchange(flows);

	TH_LOG("an exchange takes %ju ns among %d connections, and %ju among %d",
	       (uintmax_t)few, BUSY, (uintmax_t)many, count);
	TH_LOG("an idle connection adds %ld bytes", added);
	EXPECT_GT(knob_kernel_is_debug() ? IDLE_BYTES_PADDED : IDLE_BYTES, added);
	/* The library finds idle slots a few at a time, so their number goes by the busy ones. */
	EXPECT_GE(BUSY + BUSY / 4, count_slots());
	EXPECT_LE(6 * BUSY * 9 / 10, counters(self->device).rx_bytes);
	/* Only a clock that counts instructions can be held to this. */
	if (getenv("SPLITSTACK_TEST_ICOUNT"))
		EXPECT_GE(few + few / 20, many);
	for (int i = BUSY; i < count; i += BUSY / 10)
		exchange(&flows[i]);
	test_cgroup_leave(&cgroup);
}

/* A burst is over, and one connection goes on. */
TEST_F_TIMEOUT(limits, idle_sessions_give_up_rings, SECONDS)
{
	struct flow flows[4 * SPARE_SLOTS];
	uint64_t start = flow_clock_ns();

	connect_many(&self->net, flows, ARRAY_SIZE(flows));
	ASSERT_EQ(ARRAY_SIZE(flows), migrate_some(flows, ARRAY_SIZE(flows)));
	ASSERT_TRUE(socket_migrate(self->flows[0].fd[0]));
	/* Traffic has the watchdog look, and so find the new setting. */
	parameter_set("idle_ms", 300);
	for (size_t i = 0; i < ARRAY_SIZE(flows); i++)
		exchange(&flows[i]);
	while (count_slots() > SPARE_SLOTS) {
		for (int i = 0; i < 100; i++)
			exchange_quickly(&self->flows[0]);
		flow_wait(start, "the rings of idle sessions to be freed");
	}
}

TEST_HARNESS_MAIN
