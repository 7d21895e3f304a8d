// SPDX-License-Identifier: GPL-2.0
/* Making, copying and closing descriptors around a migrated socket. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "selftests/support/compat_fixture.h"
#include "uapi/splitstack.h"

#define USUAL_LIMIT	1024

COMPAT_FIXTURE(any);
COMPAT_VARIANTS(any, tcp4, AF_INET, SOCK_STREAM);
COMPAT_VARIANTS(any, udp6, AF_INET6, SOCK_DGRAM);

COMPAT_FIXTURE(tcp);
COMPAT_VARIANTS(tcp, ipv4, AF_INET, SOCK_STREAM);

static int above(int a, int b)
{
	return (a > b ? a : b) + 1;
}

static int lowest_free(void)
{
	int fd = 0;

	while (fcntl(fd, F_GETFD) >= 0)
		fd++;
	return fd;
}

static int limit_set(rlim_t descriptors)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit) { descriptors, 4 * USUAL_LIMIT });
}

/* A session that migrates only now needs the library's way to the module. */
static bool migrates_afresh(int s, int peer)
{
	return !close(dup(s)) && is_carried(s, peer);
}

TEST_F(any_pair, send_after_close_range)
{
	/* With the peer below it, the socket is the last descriptor left. */
	int s = fcntl(self->s, F_DUPFD, self->peer + 1);

	ASSERT_TRUE(in_place(s));
	ASSERT_EQ(0, close_range(s + 1, ~0U, 0));
	EXPECT_TRUE(converses(s, self->peer));
	EXPECT_TRUE(migrates_afresh(s, self->peer));
}

TEST_F(any_pair, send_after_closefrom)
{
	closefrom(above(self->s, self->peer));
	EXPECT_TRUE(migrates_afresh(self->s, self->peer));
}

TEST_F(any_pair, send_after_close_range_that_no_hook_sees)
{
	void *libc = dlopen(LIBC_SO, RTLD_LAZY);
	int (*real)(unsigned int first, unsigned int last, int flags) = dlsym(libc, "close_range");

	ASSERT_NE(NULL, real);
	ASSERT_EQ(0, real(above(self->s, self->peer), ~0U, 0));
	EXPECT_TRUE(converses(self->s, self->peer));
	EXPECT_TRUE(migrates_afresh(self->s, self->peer));
}

TEST_F(any_pair, closing_every_unused_number_gives_ebadf)
{
	for (int fd = above(self->s, self->peer) + 1; fd < 2 * USUAL_LIMIT; fd++)
		ASSERT_EQ(-EBADF, outcome(close(fd)));
	EXPECT_TRUE(migrates_afresh(self->s, self->peer));
}

TEST_F(any_pair, close_range_cloexec_closes_nothing)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	ASSERT_EQ(0, close_range(3, ~0U, CLOSE_RANGE_CLOEXEC));
	EXPECT_EQ(FD_CLOEXEC, fcntl(self->s, F_GETFD));
	EXPECT_TRUE(hears(self->s, "kept"));
	EXPECT_TRUE(never_recalled());
}

/* Takes the socket to each number in turn, with unread data, and the peer out of its way. */
static bool walks(int s, int peer, int first, int last)
{
	for (int fd = first; fd <= last; fd++) {
		if (fd == peer)
			peer = dup(peer);
		if (!in_place(s) || !says(peer, "x") || dup2(s, fd) != fd)
			return false;
		if (fd != s)
			close(s);
		s = fd;
		if (!hears(s, "x"))
			return false;
	}
	return is_carried(s, peer);
}

TEST_F_TIMEOUT(tcp_pair, dup2_onto_every_number, 120)
{
	EXPECT_TRUE(walks(self->s, self->peer, 3, USUAL_LIMIT - 1));
}

TEST_F(any_pair, dup2_past_a_raised_limit)
{
	ASSERT_EQ(0, limit_set(2 * USUAL_LIMIT));
	EXPECT_TRUE(walks(self->s, self->peer, USUAL_LIMIT - 4, USUAL_LIMIT + 8));
}

TEST_F(any_pair, dup2_onto_itself_changes_nothing)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	EXPECT_EQ(self->s, dup2(self->s, self->s));
	EXPECT_EQ(-EINVAL, outcome(dup3(self->s, self->s, 0)));
	EXPECT_EQ(-EBADF, outcome(dup2(lowest_free(), self->s)));
	EXPECT_TRUE(hears(self->s, "kept"));
	EXPECT_TRUE(is_carried(self->s, self->peer));
}

TEST_F(any_pair, copies_share_one_stream)
{
	int copies[] = {
		self->s, dup(self->s), dup3(self->s, 100, O_CLOEXEC), fcntl(self->s, F_DUPFD, 200),
		syscall(SYS_dup, self->s),
	};
	static const char *const words[] = { "a", "b", "c", "d", "e" };

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		ASSERT_TRUE(says(copies[i], words[i]) && says(self->peer, words[i]));
	EXPECT_TRUE(hears(self->peer, "abcde"));
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		EXPECT_TRUE(hears(copies[ARRAY_SIZE(copies) - 1 - i], words[i]));
	EXPECT_TRUE(!compat_is_eager() || never_recalled());
}

TEST_F(tcp_pair, eof_comes_with_the_last_close)
{
	int copy = dup(self->s);

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "unread"));
	ASSERT_EQ(0, close(self->s));
	EXPECT_TRUE(hears(copy, "unread"));
	EXPECT_TRUE(is_carried(copy, self->peer));
	EXPECT_EQ(POLLOUT, events_now(self->peer));
	ASSERT_TRUE(leaves_unsent(copy, "last"));
	ASSERT_EQ(0, close(copy));
	EXPECT_TRUE(hears(self->peer, "last") && hears_eof(self->peer));
}

TEST_F(any_pair, socket_returns_the_lowest_free_number)
{
	ASSERT_TRUE(is_carried(self->s, self->peer));
	ASSERT_EQ(0, limit_set(USUAL_LIMIT));
	for (int fd = lowest_free(); fd < USUAL_LIMIT; fd = lowest_free())
		ASSERT_EQ(fd, socket(AF_INET, SOCK_DGRAM, 0));
	EXPECT_EQ(-EMFILE, outcome(socket(AF_INET, SOCK_DGRAM, 0)));
	EXPECT_TRUE(is_carried(self->s, self->peer));
	ASSERT_EQ(0, close(self->s));
	EXPECT_EQ(self->s, socket(AF_INET, SOCK_DGRAM, 0));
}

TEST_F(tcp_pair, the_library_has_no_descriptor)
{
	ASSERT_TRUE(is_carried(self->s, self->peer));
	EXPECT_EQ(0, system("! ls -l /proc/$PPID/fd /proc/$$/fd | grep " SPLITSTACK_DEVICE));
	for (int fd = above(self->s, self->peer) + 1; fd < 4 * USUAL_LIMIT; fd++)
		ASSERT_EQ(-EBADF, outcome(fcntl(fd, F_GETFD)));
}

TEST_F(any_pair, closed_number_gives_ebadf)
{
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "lost"));
	ASSERT_EQ(0, syscall(SYS_close, self->s));
	EXPECT_EQ(-EBADF, outcome(receive_byte(self->s)));
	EXPECT_EQ(-EBADF, outcome(write(self->s, "x", 1)));
	EXPECT_EQ(-EBADF, outcome(close(self->s)));
}

TEST_F(any_pair, number_reused_for_a_file_behind_the_hooks)
{
	int file = memfd_create("file", 0), copy = dup(self->s);

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "socket"));
	ASSERT_EQ(self->s, syscall(SYS_dup3, file, self->s, 0));
	EXPECT_TRUE(says(self->s, "file"));
	EXPECT_EQ(-ENOTSOCK, outcome(send(self->s, "x", 1, 0)));
	ASSERT_EQ(0, lseek(file, 0, SEEK_SET));
	EXPECT_TRUE(hears(self->s, "file"));
	EXPECT_TRUE(hears(copy, "socket") && converses(copy, self->peer));
}

TEST_F(any_pair, number_reused_for_another_socket_behind_the_hooks)
{
	int copy = dup(self->s), other, other_peer;

	ASSERT_TRUE(compat_connect(&compat_network, AF_INET, SOCK_STREAM, &other, &other_peer));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "first"));
	ASSERT_EQ(self->s, syscall(SYS_dup3, other, self->s, 0));
	/* The first socket migrates again, and must not take its old number back. */
	ASSERT_TRUE(in_place(copy));
	EXPECT_TRUE(is_carried(self->s, other_peer));
	EXPECT_TRUE(hears(copy, "first"));
}

TEST_F(any_pair, close_leaves_a_blocked_receive_waiting)
{
	struct task reader;

	ASSERT_TRUE(task_blocks(&reader, receive_byte, self->s));
	ASSERT_EQ(0, close(self->s));
	ASSERT_TRUE(says(self->peer, "x"));
	EXPECT_EQ('x', task_finish(&reader));
}

static long close_in_own_table(int fd)
{
	char byte = 0;

	return unshare(CLONE_FILES) ?: close(fd) ?: write(fd, &byte, 1);
}

TEST_F(any_pair, thread_with_its_own_table_closes_only_there)
{
	struct task other;

	ASSERT_TRUE(leaves_unread(self->s, self->peer, "kept"));
	task_start(&other, close_in_own_table, self->s);
	EXPECT_EQ(-EBADF, task_finish(&other));
	EXPECT_TRUE(hears(self->s, "kept") && converses(self->s, self->peer));
}

TEST_F(any_pair, socket_describes_itself)
{
	struct sockaddr_storage mine = { 0 }, seen = { 0 };
	struct stat st;

	ASSERT_EQ(0, fstat(self->s, &st));
	EXPECT_TRUE(S_ISSOCK(st.st_mode));
	EXPECT_EQ(-ESPIPE, outcome(lseek(self->s, 0, SEEK_CUR)));
	EXPECT_EQ(-ESPIPE, outcome(pwrite(self->s, "x", 1, 0)));
	EXPECT_EQ(variant->type, option_get(self->s, SOL_SOCKET, SO_TYPE));
	ASSERT_EQ(0, getsockname(self->s, (void *)&mine, &(socklen_t) { sizeof(mine) }));
	ASSERT_EQ(0, getpeername(self->peer, (void *)&seen, &(socklen_t) { sizeof(seen) }));
	EXPECT_EQ(0, memcmp(&mine, &seen, sizeof(mine)));
	EXPECT_TRUE(never_recalled());
}

/* stdio makes its system calls inside libc, where no hook sees them. */
TEST_F(tcp_pair, stdio_writes_keep_order)
{
	FILE *out = fdopen(self->s, "w");

	ASSERT_TRUE(leaves_unsent(self->s, "1"));
	ASSERT_EQ(1, fprintf(out, "%d", 2));
	ASSERT_EQ(0, fflush(out));
	ASSERT_TRUE(says(self->s, "3"));
	ASSERT_EQ(0, option_set(self->s, SOL_TCP, TCP_CORK, 0));
	ASSERT_TRUE(leaves_unsent(self->s, "4"));
	ASSERT_EQ(1, dprintf(self->s, "%d", 5));
	ASSERT_EQ('6', fputc('6', out));
	ASSERT_EQ(0, fclose(out));
	EXPECT_TRUE(hears(self->peer, "123456") && hears_eof(self->peer));
}

TEST_F(tcp_pair, stdio_reads_keep_order)
{
	FILE *in = fdopen(self->s, "r");
	char line[16];

	ASSERT_EQ(0, setvbuf(in, NULL, _IONBF, 0));
	ASSERT_TRUE(leaves_unread(self->s, self->peer, "one\ntwo\nthree\nfour\n"));
	EXPECT_TRUE(hears(self->s, "one\n"));
	EXPECT_STREQ("two\n", fgets(line, sizeof(line), in));
	ASSERT_TRUE(in_place(self->s));
	EXPECT_TRUE(hears(self->s, "three\n"));
	EXPECT_STREQ("four\n", fgets(line, sizeof(line), in));
}

TEST_F(tcp_pair, fclose_frees_the_number)
{
	int file;

	ASSERT_TRUE(leaves_unsent(self->s, "socket"));
	ASSERT_EQ(0, fclose(fdopen(self->s, "w")));
	do
		file = memfd_create("file", 0);
	while (file >= 0 && file < self->s);
	ASSERT_EQ(self->s, file);
	EXPECT_TRUE(says(file, "file"));
	EXPECT_EQ(4, lseek(file, 0, SEEK_CUR));
	EXPECT_TRUE(hears(self->peer, "socket") && hears_eof(self->peer));
}

int main(int argc, char **argv)
{
	compat_start();
	return test_harness_run(argc, argv);
}
