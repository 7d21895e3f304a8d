/* SPDX-License-Identifier: MIT */
/*
 * The library's copy of an epoll instance's ready list. The kernel's list holds the files
 * that were ready at the last wait and those woken since, and the module's wake-up log
 * names the latter. While each is a migrated socket that waits for input, level-triggered,
 * the rings give the whole answer. Anything else raises a doubt: waits then go to the
 * kernel, until it reports exactly what the copy would have.
 *
 * A shortcut's writer wakes the instance once, and is then silent until the kernel has
 * polled the socket again. Until then the socket stays listed, ready or not.
 *
 * An epoll_ctl that bypasses the hooks goes unseen. So the kernel is asked about a socket that
 * has not been read since it was last reported, and the list keeps only what it confirms. A
 * socket for which the kernel seems to have another event is left to it until the two agree.
 *
 * All of these keep errno.
 */
#ifndef USERLIB_EVENT_READY_LIST_H
#define USERLIB_EVENT_READY_LIST_H

#include <sys/epoll.h>

#include "event/ready.h"

/* Carried across a real call, whose result can clear only the doubts raised before it. */
struct ready_list_question {
	struct ready_list *ready_list;	/* NULL if the instance has none in use */
	uint32_t doubts;
	bool is_open;
};

/* Answers as epoll_wait does, or returns READY_UNSURE. */
int ready_list_answer(int epoll, struct epoll_event *events, int room,
		      struct ready_list_question *question, struct watch *watch);
/* Takes in the result of a real call that followed. */
void ready_list_compare(const struct ready_list_question *question,
			const struct epoll_event *events, int count, int room);

/* The numbers are being closed or reused: forget them, as instances and as watched files. */
void ready_list_forget(int fd);
void ready_list_forget_range(unsigned int first, unsigned int last);

#endif
