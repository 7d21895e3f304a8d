/* SPDX-License-Identifier: MIT */
/*
 * An epoll instance's ready list, mirrored. The kernel's list holds the members that
 * were ready at the last look and those woken since, and the journal names the latter.
 * While each of them is a migrated socket that waits for input, level-triggered, the
 * rings are the whole answer. Anything else is a doubt, which lasts until a real call
 * has reported nothing but what the mirror would have.
 *
 * A shortcut's writer wakes the instance once, and then stays silent until the kernel
 * has polled the member again. Until then the mirror keeps it listed, ready or not.
 *
 * Nothing tells of an epoll_ctl that no hook saw. So the kernel is asked about a member that
 * has not been read since it was last reported, and the list keeps only what it confirms.
 *
 * All of these keep errno.
 */
#ifndef USERLIB_EVENT_READY_LIST_H
#define USERLIB_EVENT_READY_LIST_H

#include <sys/epoll.h>

#include "event/ready.h"

/* What a real call's result can settle: the doubts from before it began. */
struct ready_list_question {
	struct ready_list *ready_list;	/* NULL if the instance has none in use */
	uint32_t doubts;
	bool is_open;
};

/* Answers as epoll_wait does, or returns READY_UNSURE. */
int ready_list_answer(int epoll, struct epoll_event *events, int room,
		  struct ready_list_question *question, struct watch *watch);
/* Takes in the result of a real call that followed. */
void ready_list_compare(const struct ready_list_question *question, const struct epoll_event *events,
		    int count, int room);

/* The numbers are being closed or reused: forget them, as instances and as watched files. */
void ready_list_forget(int fd);
void ready_list_forget_range(unsigned int first, unsigned int last);

#endif
