/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Attachments, and traffic by raw system calls, which the library never sees. A failure ends
 * the test.
 */
#ifndef SELFTESTS_ATTACHED_H
#define SELFTESTS_ATTACHED_H

#include "local.h"

#define ATTACHED_EAGER		SPLITSTACK_ATTACHMENT_EAGER
#define ATTACHED_SHORTCUT	SPLITSTACK_MIGRATE_SHORTCUT

/* These return 0 or errno. The first searches the process's descriptors before it returns. */
int attached_add(pid_t pid, uint32_t flags);
int attached_remove(pid_t pid);
/* The serial number of the attachment that has this process, or 0. */
uint64_t attached_serial(pid_t pid);

/* Zeroes if the module does not know the socket. */
struct splitstack_session attached_session(int fd);
/* Is it migrated, by an attachment? */
bool attached_carries(int fd);

ssize_t raw_send(int fd, const void *data, size_t len, int flags);
ssize_t raw_receive(int fd, void *data, size_t len, int flags);

/* Connects two ends, with no word to the library. */
void attached_connect(struct local *l, int family, int type);
/* As local_say() and local_hear(). */
void attached_say(struct local *l, int end, size_t len);
void attached_hear(struct local *l, int end, size_t len);
/* Each trip is ten bytes each way. */
void attached_talk(struct local *l, int trips);
/* Talks until @holds is true of both ends, and says whether it came to be. */
bool attached_talk_until(struct local *l, bool (*holds)(int fd));

#endif
