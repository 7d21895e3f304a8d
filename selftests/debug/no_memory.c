// SPDX-License-Identifier: GPL-2.0
/* A recall that finds no memory waits for it, and loses nothing. */
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "kselftest_harness.h"
#include "selftests/support/pair.h"
#include "uapi/splitstack.h"

#define LEN		40000	/* more than the first flight, and than one piece of an import */
#define FAILURES	200
#define PATIENCE_MS	60000
#define TIME_LIMIT	280

enum outcome { WHOLE, RESET, SPOILT };

static const char *const allocators[] = { "failslab", "fail_page_alloc" };
static unsigned char stream[LEN];

static void write_number(const char *path, int value)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || dprintf(fd, "%d", value) < 0)
		err(1, "%s", path);
	close(fd);
}

static void injection_set(const char *allocator, const char *name, int value)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/kernel/debug/%s/%s", allocator, name);
	write_number(path, value);
}

static struct splitstack_stats stats_now(void)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR);
	struct splitstack_stats stats;

	if (ioctl(device, SPLITSTACK_IOC_STATS, &stats))
		err(1, "SPLITSTACK_IOC_STATS");
	close(device);
	return stats;
}

static void send_stream(int fd)
{
	if (send(fd, stream, LEN, 0) != LEN)
		err(1, "send");
}

/* Leaves bytes in flight and unsent in the TX ring of fd[0], and perhaps unread ones too. */
static void rings_fill(const struct network *net, int fd[2], bool unread)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog deaf = { .len = 1, .filter = &drop };
	int queued = 0;

	pair_create(net, AF_INET, SOCK_STREAM, fd);
	splitstack_return(fd[1]);
	if (unread)
		send_stream(fd[1]);
	while (unread && queued < LEN && !ioctl(fd[0], FIONREAD, &queued))
		usleep(1000);
	if (setsockopt(fd[1], SOL_SOCKET, SO_ATTACH_FILTER, &deaf, sizeof(deaf)) ||
	    !socket_migrate(fd[0]))
		errx(1, "cannot prepare the pair");
	send_stream(fd[0]);
}

/* Does not wait for the FIN, which the kernel itself leaves out if it has no memory. */
static enum outcome receive_stream(int fd)
{
	static unsigned char data[LEN + 1];
	struct pollfd reader = { .fd = fd, .events = POLLIN };
	ssize_t len = 1, done = 0;

	while (len > 0 && done < LEN) {
		if (poll(&reader, 1, PATIENCE_MS) != 1)
			errx(1, "the stream stalled at byte %zd", done);
		len = recv(fd, data + done, sizeof(data) - done, 0);
		done += len > 0 ? len : 0;
	}
	if (done > LEN || memcmp(data, stream, done))
		return SPOILT;
	if (len < 0)
		return errno == ECONNRESET ? RESET : SPOILT;
	return done == LEN ? WHOLE : SPOILT;
}

static enum outcome peer_finish(int fd)
{
	enum outcome outcome;

	setsockopt(fd, SOL_SOCKET, SO_DETACH_FILTER, &(int){ 0 }, sizeof(int));
	outcome = receive_stream(fd);
	close(fd);
	return outcome;
}

FIXTURE(memory) {
	struct network net;
};

FIXTURE_SETUP(memory)
{
	for (int i = 0; i < LEN; i++)
		stream[i] = random();
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		injection_set(allocators[i], "verbose", 0);
		injection_set(allocators[i], "task-filter", 1);
		injection_set(allocators[i], "ignore-gfp-wait", 0);
	}
	injection_set("fail_page_alloc", "min-order", 0);
	network_create(&self->net, LINK_VETH);
}

FIXTURE_TEARDOWN(memory)
{
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++)
		injection_set(allocators[i], "probability", 0);
}

/* Returns the session with its @nth allocation failing. False if it made fewer. */
static bool return_failing(int fd, int nth)
{
	int control = open("/proc/thread-self/fail-nth", O_RDWR);
	char text[16];
	int len = snprintf(text, sizeof(text), "%d", nth);

	if (write(control, text, len) != len)
		err(1, "fail-nth");
	splitstack_return(fd);
	if (pread(control, text, sizeof(text), 0) < 1 || write(control, "0", 1) != 1)
		err(1, "fail-nth");
	close(control);
	return text[0] == '0';
}

/* The watchdog may recall first, in a task that gets its memory; that attempt is repeated. */
TEST_F_TIMEOUT(memory, each_single_failure_is_retried, TIME_LIMIT)
{
	bool more = true;
	int nth = 1, fd[2];

	while (more) {
		bool failed;

		rings_fill(&self->net, fd, true);
		failed = return_failing(fd[0], nth);
		if (socket_info(fd[0]).reason == SPLITSTACK_REASON_RETURNED) {
			more = failed;
			nth += failed;
		}
		ASSERT_EQ(WHOLE, receive_stream(fd[0]))
			TH_LOG("near allocation %d (%s), recalled as %s, %llu resets", nth,
			       failed ? "failed" : "not reached",
			       splitstack_reason_text(socket_info(fd[0]).reason),
			       stats_now().resets);
		close(fd[0]);
		ASSERT_EQ(WHOLE, peer_finish(fd[1]));
	}
	printf("# failed each of %d allocations\n", nth - 1);
	EXPECT_GT(nth, 3);
}

static int injection_left(const char *allocator)
{
	char path[128];
	FILE *file;
	int left;

	snprintf(path, sizeof(path), "/sys/kernel/debug/%s/times", allocator);
	file = fopen(path, "re");
	if (!file || fscanf(file, "%d", &left) != 1)
		err(1, "%s", path);
	fclose(file);
	return left;
}

/* One recall in a famine. False if the watchdog came first, in a task that gets its memory. */
static bool recall_failing(struct __test_metadata *_metadata, const struct network *net,
			   const char *allocator, bool by_close, bool unread)
{
	int fd[2], control = open("/proc/thread-self/make-it-fail", O_WRONLY);
	bool starved;

	rings_fill(net, fd, unread);
	injection_set(allocator, "times", FAILURES);
	ASSERT_EQ(1, write(control, "1", 1));
	if (by_close)
		close(fd[0]);
	else
		splitstack_return(fd[0]);
	ASSERT_EQ(1, write(control, "0", 1));
	close(control);
	starved = !injection_left(allocator);

	if (!by_close && unread)
		ASSERT_EQ(WHOLE, receive_stream(fd[0]));
	if (!by_close)
		close(fd[0]);
	ASSERT_EQ(WHOLE, peer_finish(fd[1]));
	return starved;
}

static void expect_whole(struct __test_metadata *_metadata, const struct network *net,
			 bool by_close, bool unread)
{
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		int attempts = 0;

		injection_set(allocators[i], "probability", 100);
		while (!recall_failing(_metadata, net, allocators[i], by_close, unread) &&
		       ++attempts < FAILURES)
			;
		injection_set(allocators[i], "probability", 0);
		EXPECT_LT(attempts, FAILURES) TH_LOG("%s never held a recall up", allocators[i]);
	}
	EXPECT_EQ(0, stats_now().resets);
}

TEST_F_TIMEOUT(memory, famine_with_unread_bytes, TIME_LIMIT)
{
	expect_whole(_metadata, &self->net, false, true);
}

TEST_F_TIMEOUT(memory, famine_with_unsent_bytes, TIME_LIMIT)
{
	expect_whole(_metadata, &self->net, false, false);
}

TEST_F_TIMEOUT(memory, famine_at_close, TIME_LIMIT)
{
	expect_whole(_metadata, &self->net, true, false);
}

TEST_HARNESS_MAIN
