/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A part of the module says here what it needs to hear, and what it adds to the device.
 * That is how the core reaches the folders below it, without knowing any of them.
 */
#ifndef SS_PART_H
#define SS_PART_H

#include <linux/file.h>

#include "core/session.h"

/* How an ioctl came. One that only replies copies its reply out itself. */
struct ss_caller {
	struct file *device;
	const struct sock *via;		/* the socket by which it came, or NULL */
	void __user *user;
	size_t size;
};

struct ss_command {
	unsigned int cmd;
	size_t min_size;	/* of the structure when it was first released */
	int (*run)(void *arg, const struct ss_caller *caller);
};

#define SS_COMMAND(name, type, last, run) \
	{ SPLITSTACK_IOC_##name, offsetofend(struct splitstack_##type, last), run }

/* Any field may be 0. */
struct ss_part {
	int (*init)(void);
	void (*exit)(void);
	u64 features;				/* SPLITSTACK_FEATURE_* */
	struct ss_command commands[5];
	const struct ss_page_type *page;	/* that a program may map from the device */
	void (*closed)(struct file *device);	/* an open file of the device has gone */

	size_t session_size;			/* of its state in a session, zeroed at first */
	size_t session_offset;			/* set by the core */
	/* The socket is locked for these, and the first must not sleep. */
	void (*created)(struct ss_session *s);
	/* The caller is about to migrate it. May it not? */
	bool (*objects)(struct ss_session *s);
	/* It has a new slot, and is not yet live. With @first it has just left the kernel. */
	void (*migrating)(struct ss_session *s, bool first);
	/* The watchdog is looking: says why the session cannot stay. */
	enum splitstack_reason (*expire)(struct ss_session *s);
	/* It has been imported, and still has its slot. */
	void (*recalled)(struct ss_session *s);
	/* It is live, and an attachment accepts the offer in its control block. */
	void (*accept_offer)(struct ss_session *s);

	/* With no lock: calls_left has run out, at the start of a call by the program. */
	void (*call_is_due)(struct ss_session *s, struct socket *sock);
	/* With no lock: MIGRATE has succeeded, and the session is about to be freed. */
	void (*migrated)(struct ss_session *s, struct splitstack_migrate *request);
	void (*ended)(struct ss_session *s);
	/* Adds to an administrator's listing. The session's lock is held. */
	void (*describe)(struct ss_session *s, struct splitstack_session *to);
};

/* command.c */
int ss_command_run(struct file *device, const struct sock *via, unsigned int cmd,
		   void __user *user);
int ss_command_by_socket(struct sock *sk, int name, void __user *value, int *len);
int ss_command_map_handle(struct vm_area_struct *vma);
bool ss_command_knows(const struct sock *sk);
struct socket *ss_command_socket(int fd, u64 cookie);
int ss_command_reply(void __user *to, size_t size, const void *from, size_t known);

DEFINE_FREE(ss_socket, struct socket *, IS_ERR_OR_NULL(_T) ? (void)0 : sockfd_put(_T))

/* Up to NULL. main.c has the list. */
extern struct ss_part *const ss_parts[];

#define ss_tell_parts(event, ...) do {						\
	for (struct ss_part *const *__part = ss_parts; *__part; __part++) {	\
		__auto_type __hear = (**__part).event;				\
										\
		if (__hear)							\
			__hear(__VA_ARGS__);					\
	}									\
} while (0)

static inline void *ss_part_state(const struct ss_part *part, const struct ss_session *s)
{
	return (void *)s + part->session_offset;
}

static inline struct ss_session *ss_part_session(const struct ss_part *part, const void *state)
{
	return (void *)state - part->session_offset;
}

#endif
