// SPDX-License-Identifier: GPL-2.0
/* Signals, cancellation, threads and allocators that meet a call on a migrated socket. */
#include <sys/epoll.h>
#include <sys/time.h>

#include "selftests/support/compat_fixture.h"

#define THREADS		3
#define BYTES_EACH	500

COMPAT_FIXTURE(any);
COMPAT_VARIANTS(any, tcp4, AF_INET, SOCK_STREAM);
COMPAT_VARIANTS(any, udp6, AF_INET6, SOCK_DGRAM);

COMPAT_FIXTURE(tcp);
COMPAT_VARIANTS(tcp, ipv4, AF_INET, SOCK_STREAM);

static volatile sig_atomic_t handled, handler_fd, handler_wrote;

static void count_signal(int number)
{
	handled = handled + (number > 0);
}

static void write_byte(int number)
{
	int saved = errno;

	if (send(handler_fd, "h", 1, MSG_DONTWAIT) == 1)
		handler_wrote++;
	count_signal(number);
	errno = saved;
}

static int handle(int number, void (*handler)(int), int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	return sigaction(number, &action, NULL);
}

static int tick_every(int us)
{
	return setitimer(ITIMER_REAL, &(struct itimerval) { { 0, us }, { 0, us } }, NULL);
}

/* Blocks @call in a thread, and has that thread run @handler. */
static bool interrupts(struct task *task, long (*call)(int), int fd, void (*handler)(int),
		       int flags)
{
	return !handle(SIGUSR1, handler, flags) && task_blocks(task, call, fd) &&
	       !pthread_kill(task->thread, SIGUSR1) && eventually(handled);
}

TEST_F(any_pair, blocked_receive_restarts_with_sa_restart)
{
	struct task reader;

	ASSERT_TRUE(interrupts(&reader, receive_byte, self->s, count_signal, SA_RESTART));
	ASSERT_TRUE(task_sleeps(&reader) && says(self->peer, "x"));
	EXPECT_EQ('x', task_finish(&reader));
	EXPECT_TRUE(never_recalled());
}

TEST_F(any_pair, blocked_receive_gives_eintr_without)
{
	struct task reader;

	ASSERT_TRUE(interrupts(&reader, receive_byte, self->s, count_signal, 0));
	EXPECT_EQ(-EINTR, task_finish(&reader));
	EXPECT_TRUE(is_carried(self->s, self->peer) && never_recalled());
}

TEST_F(any_pair, receive_with_a_timeout_never_restarts)
{
	struct task reader;

	ASSERT_EQ(0, timeout_set(self->s, SO_RCVTIMEO, PATIENCE_MS));
	ASSERT_TRUE(interrupts(&reader, receive_byte, self->s, count_signal, SA_RESTART));
	EXPECT_EQ(-EINTR, task_finish(&reader));
}

/* main() allows a spin that lasts many ticks. */
TEST_F(any_pair, spinning_receive_gives_eintr_without)
{
	ASSERT_EQ(0, handle(SIGALRM, count_signal, 0) ?: tick_every(5000));
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(-EINTR, outcome(receive_byte(self->s)));
	ASSERT_EQ(0, tick_every(0));
	EXPECT_TRUE(never_recalled());
}

static void write_at_third_signal(int number)
{
	if (handled == 2)
		write_byte(number);
	else
		count_signal(number);
}

TEST_F(any_pair, spinning_receive_restarts_with_sa_restart)
{
	handler_fd = self->peer;
	ASSERT_EQ(0, handle(SIGALRM, write_at_third_signal, SA_RESTART) ?: tick_every(5000));
	EXPECT_EQ('h', outcome(receive_byte(self->s)));
	ASSERT_EQ(0, tick_every(0));
	EXPECT_TRUE(never_recalled());
}

static size_t queued;

/* Goes on until a signal has come, as TCP may still add bytes to its last segment. */
static long send_bytes(int fd)
{
	char byte;

	do {
		sequence_fill(&byte, queued, 1);
		if (send(fd, &byte, 1, 0) != 1)
			return -1;
		queued++;
	} while (!handled);
	return 1;
}

TEST_F(tcp_pair, blocked_send_restarts_with_sa_restart)
{
	struct task writer;

	queued = fills_buffers(self->s, self->peer);
	ASSERT_TRUE(queued && interrupts(&writer, send_bytes, self->s, count_signal, SA_RESTART));
	EXPECT_TRUE(task_sleeps(&writer) && hears_sequence(self->peer, 0, queued + 1));
	EXPECT_EQ(1, task_finish(&writer));
}

TEST_F(tcp_pair, blocked_send_gives_eintr_without)
{
	struct task writer;

	queued = fills_buffers(self->s, self->peer);
	ASSERT_TRUE(queued && interrupts(&writer, send_bytes, self->s, count_signal, 0));
	EXPECT_EQ(-EINTR, task_finish(&writer));
	EXPECT_TRUE(hears_sequence(self->peer, 0, queued) && converses(self->s, self->peer));
}

static char plenty[1 << 20];

static long send_plenty(int fd)
{
	return send(fd, plenty, sizeof(plenty), 0);
}

TEST_F(tcp_pair, interrupted_send_returns_its_part)
{
	struct task writer;
	long sent;

	sequence_fill(plenty, 0, sizeof(plenty));
	ASSERT_EQ(0, option_set(self->s, SOL_SOCKET, SO_SNDBUF, 16384));
	ASSERT_TRUE(interrupts(&writer, send_plenty, self->s, count_signal, SA_RESTART));
	sent = task_finish(&writer);
	ASSERT_TRUE(sent > 0 && sent < (long)sizeof(plenty));
	EXPECT_TRUE(hears_sequence(self->peer, 0, sent) && converses(self->s, self->peer));
}

static long receive_plenty(int fd)
{
	return recv(fd, plenty, sizeof(plenty), MSG_WAITALL);
}

TEST_F(tcp_pair, interrupted_waitall_returns_its_part)
{
	struct task reader;

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "part"));
	ASSERT_TRUE(interrupts(&reader, receive_plenty, self->s, count_signal, SA_RESTART));
	EXPECT_EQ(4, task_finish(&reader));
	EXPECT_STREQ("part", plenty);
}

static long wait_in_epoll(int fd)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);

	return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) ?: epoll_wait(epoll, &event, 1, -1);
}

TEST_F(any_pair, epoll_wait_always_gives_eintr)
{
	struct task waiter;

	ASSERT_TRUE(interrupts(&waiter, wait_in_epoll, self->s, count_signal, SA_RESTART));
	EXPECT_EQ(-EINTR, task_finish(&waiter));
	EXPECT_TRUE(never_recalled());
}

TEST_F(any_pair, handler_writes_to_the_socket_of_a_blocked_receive)
{
	struct task reader;

	handler_fd = self->s;
	ASSERT_TRUE(interrupts(&reader, receive_byte, self->s, write_byte, SA_RESTART));
	ASSERT_TRUE(hears(self->peer, "h") && says(self->peer, "x"));
	EXPECT_EQ('x', task_finish(&reader));
}

/* A buffer that faults runs the handler in the middle of the library's copy. */
static char *guarded;

static void write_and_unguard(int number)
{
	write_byte(number);
	mprotect(guarded, 1, PROT_READ);
}

TEST_F(tcp_pair, handler_writes_to_the_socket_of_a_running_send)
{
	guarded = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	handler_fd = self->s;
	*guarded = 'm';
	ASSERT_EQ(0, handle(SIGSEGV, write_and_unguard, 0) ?: mprotect(guarded, 1, PROT_NONE));
	/* Touching the byte here gives the plain case the same order of events. */
	if (!variant->migrated)
		ASSERT_EQ('m', *(volatile char *)guarded);
	EXPECT_EQ(1, send(self->s, guarded, 1, 0));
	EXPECT_TRUE(hears(self->peer, "hm") && is_carried(self->s, self->peer));
}

TEST_F(tcp_pair, handler_writes_among_many_sends)
{
	int mine = 0, counts[256] = { 0 };
	long byte;

	handler_fd = self->s;
	ASSERT_EQ(0, handle(SIGALRM, write_byte, SA_RESTART) ?: tick_every(3000));
	for (; mine < 20000 && handled < 50; mine++)
		ASSERT_TRUE(says(self->s, "m"));
	ASSERT_EQ(0, tick_every(0) ?: shutdown(self->s, SHUT_WR));
	while ((byte = read(self->peer, plenty, sizeof(plenty))) > 0)
		while (byte--)
			counts[(unsigned char)plenty[byte]]++;
	EXPECT_EQ(mine, counts['m']);
	EXPECT_EQ(handler_wrote, counts['h']);
}

TEST_F(any_pair, cancel_ends_a_blocked_receive)
{
	struct task reader;

	ASSERT_TRUE(task_blocks(&reader, receive_byte, self->s));
	ASSERT_EQ(0, pthread_cancel(reader.thread));
	EXPECT_EQ(-ECANCELED, task_finish(&reader));
	EXPECT_TRUE(is_carried(self->s, self->peer));
}

static long receive_when_cancelled(int fd)
{
	return pthread_cancel(pthread_self()) ?: receive_byte(fd);
}

TEST_F(any_pair, pending_cancel_takes_no_data)
{
	struct task reader;

	/* The first cancellation loads the unwinder, which must not make the session idle. */
	task_start(&reader, receive_when_cancelled, self->s);
	ASSERT_EQ(-ECANCELED, task_finish(&reader));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	task_start(&reader, receive_when_cancelled, self->s);
	EXPECT_EQ(-ECANCELED, task_finish(&reader));
	EXPECT_TRUE(hears(self->s, "kept"));
}

static long write_values(int fd)
{
	for (int i = 0; i < BYTES_EACH; i++)
		if (write(fd, &(char) { 1 + i % 250 }, 1) != 1)
			return -1;
	return 0;
}

static long add_values(int fd)
{
	long sum = 0;

	for (int i = 0; i < BYTES_EACH; i++)
		sum += receive_byte(fd);
	return sum;
}

TEST_F(tcp_pair, threads_read_and_write_one_socket)
{
	struct task writers[THREADS], readers[THREADS];
	long sum = 0, got;

	for (int i = 0; i < THREADS; i++) {
		task_start(&readers[i], add_values, self->s);
		task_start(&writers[i], write_values, self->s);
	}
	for (int left = THREADS * BYTES_EACH; left; left -= got) {
		got = read(self->peer, plenty, left);
		ASSERT_TRUE(got > 0 && write(self->peer, plenty, got) == got);
	}
	for (int i = 0; i < THREADS; i++) {
		EXPECT_EQ(0, task_finish(&writers[i]));
		sum += task_finish(&readers[i]);
	}
	EXPECT_EQ(THREADS * BYTES_EACH * 251 / 2, sum);
	EXPECT_TRUE(has_carried(self->s, 1, 0) && converses(self->s, self->peer));
}

TEST_F(any_pair, each_blocked_reader_gets_one_byte)
{
	struct task first, second;

	ASSERT_TRUE(task_blocks(&first, receive_byte, self->s));
	ASSERT_TRUE(task_blocks(&second, receive_byte, self->s));
	ASSERT_TRUE(says(self->peer, "a") && says(self->peer, "b"));
	EXPECT_EQ('a' + 'b', task_finish(&first) + task_finish(&second));
}

TEST_F(any_pair, every_real_time_signal_is_the_programs)
{
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++) {
		ASSERT_EQ(SIG_DFL, signal(number, count_signal));
		ASSERT_TRUE(is_carried(self->s, self->peer));
		ASSERT_EQ(0, raise(number));
		ASSERT_EQ(number - SIGRTMIN + 1, handled);
	}
}

/* An allocator with a lock, which reads a file as jemalloc does when it starts. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static pthread_mutex_t allocator_lock = PTHREAD_MUTEX_INITIALIZER;
static int allocator_socket = -1, allocator_reads;

static void allocator_work(void)
{
	char byte;
	int fd;

	if (allocator_socket < 0)
		return;
	pthread_mutex_lock(&allocator_lock);
	fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY);
	allocator_reads += read(fd, &byte, 1) == 1 && !close(fd) && !close(dup(allocator_socket)) &&
			   recv(allocator_socket, &byte, 1, MSG_DONTWAIT | MSG_PEEK) == 1;
	pthread_mutex_unlock(&allocator_lock);
}

void *malloc(size_t size)
{
	allocator_work();
	return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	allocator_work();
	return __libc_calloc(count, size);
}

TEST_F(any_pair, allocator_that_reads_and_closes)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	allocator_socket = self->s;
	free(realpath("/", NULL));
	EXPECT_GT(allocator_reads, 0);
	EXPECT_TRUE(hears(self->s, "kept") && is_carried(self->s, self->peer));
	allocator_socket = -1;
}

int main(int argc, char **argv)
{
	setenv("SPLITSTACK_SPIN", "50000", 1);
	compat_start();
	return test_harness_run(argc, argv);
}
