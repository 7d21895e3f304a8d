/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For the compat_* tests, in which the kernel is the oracle: each case runs
 * plain and then migrated, with the same expectations. The functions that return
 * bool print a comment when they fail, and any thread or child may call them.
 */
#ifndef SELFTESTS_COMPAT_H
#define SELFTESTS_COMPAT_H

#include <errno.h>
#include <pthread.h>
#include <sys/types.h>

#include "pair.h"

/* The limit of every wait for something that must happen. */
#define PATIENCE_MS	20000

/* Polls until @condition holds, and says whether it came to. */
#define eventually(condition) ({						\
	long long __deadline = compat_now_ms() + PATIENCE_MS;			\
	bool __holds;								\
										\
	while (!(__holds = (condition)) && compat_now_ms() < __deadline)	\
		usleep(1000);							\
	__holds;								\
})

/* A call's result, with an error as -errno. */
static inline long outcome(long ret)
{
	return ret < 0 ? -errno : ret;
}

/* compat.c: the two ways to run a case. */

/* Two namespaces that all cases share. Cases run at end 0. */
extern struct network compat_network;

/* Makes the network. */
void compat_start(void);
/* Unless @migrated, puts the module out of reach of this process and its children. */
void compat_begin(bool migrated);
/* A connected pair: @s for the case, and @peer, which watches from the kernel. */
bool compat_connect(const struct network *net, int family, int type, int *s, int *peer);
/* Counts those of end 0, in any process. */
unsigned long long compat_migrations(void);
long long compat_now_ms(void);
/* Under compat/eager.sh. Otherwise a new descriptor's first calls are the kernel's, and recall. */
bool compat_is_eager(void);

/* Migrates @fd if need be. In a plain case, checks that it cannot migrate. */
bool in_place(int fd);
/* Nothing at end 0 has been recalled in this case, except by a timer. */
bool never_recalled(void);
/* The library has carried at least this much; in a plain case, as in_place(). */
bool has_carried(int fd, size_t tx_bytes, size_t rx_bytes);
/* As converses(), until the library carries both directions without being asked to. */
bool is_carried(int s, int peer);

/* compat_stream.c: what goes through a socket. */

bool says(int fd, const char *text);
bool hears(int fd, const char *text);
bool hears_eof(int fd);
bool converses(int s, int peer);
/* The peer says @text, which is then unread at @s, with @s in place. */
bool leaves_unread(int s, int peer, const char *text);
/* Corks @s and says @text, which is then unsent, with @s in place. */
bool leaves_unsent(int s, const char *text);
bool becomes_ready(int fd, short events);
/* All that poll reports of @fd now. */
int events_now(int fd);
/* The result of an ioctl such as FIONREAD, or -errno. */
int queue_length(int fd, unsigned long request);
int option_set(int fd, int level, int name, int value);
int option_get(int fd, int level, int name);
int timeout_set(int fd, int name, int ms);

/* A stream in which a lost, repeated or misplaced byte shows. */
void sequence_fill(void *buf, size_t from, size_t len);
bool sequence_is(const void *buf, size_t from, size_t len);
bool says_sequence(int fd, size_t from, size_t len);
bool hears_sequence(int fd, size_t from, size_t len);
/* Sends the sequence through small buffers until EAGAIN, and returns its length. */
size_t fills_buffers(int s, int peer);

/* compat_task.c: threads and children. */

struct task {
	long (*call)(int fd);
	int fd;
	long result;
	pid_t tid;
	pthread_t thread;
};

void task_start(struct task *task, long (*call)(int fd), int fd);
bool task_sleeps(struct task *task);
/* Starts the call, and waits until it sleeps. */
bool task_blocks(struct task *task, long (*call)(int fd), int fd);
/* The call's outcome(), or -ECANCELED. */
long task_finish(struct task *task);
/* A call that returns the byte that it receives, or as recv does. */
long receive_byte(int fd);
bool exits_well(pid_t child);

#endif
