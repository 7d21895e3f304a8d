/* SPDX-License-Identifier: GPL-2.0 */
/* An event loop that waits for input by any of libc's calls, and a watch on system calls. */
#ifndef SELFTESTS_LOOP_H
#define SELFTESTS_LOOP_H

#include <signal.h>
#include <stdbool.h>

#define LOOP_MEMBERS	16

enum loop_form {
	LOOP_POLL,
	LOOP_PPOLL,
	LOOP_SELECT,
	LOOP_PSELECT,
	LOOP_EPOLL_WAIT,
	LOOP_EPOLL_PWAIT,
	LOOP_EPOLL_PWAIT2,
};

struct loop {
	enum loop_form form;
	const sigset_t *mask;	/* for the forms that take one */
	int epoll;
	int count;
	int fds[LOOP_MEMBERS];
};

void loop_init(struct loop *loop, enum loop_form form);
/* Returns the member's bit, which is also its epoll data. */
long loop_add(struct loop *loop, int fd);
/* The bits of the readable members, or -errno. */
long loop_wait(const struct loop *loop, int timeout_ms);

/* Says whether this thread made a system call between the two. The call itself goes ahead. */
void syscalls_watch(void);
bool syscalls_seen(void);

#endif
