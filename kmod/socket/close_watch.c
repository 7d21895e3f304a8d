// SPDX-License-Identifier: GPL-2.0
/*
 * The library finds a session by descriptor number, so the session must be gone
 * before that number means something else. A POSIX lock is dropped when its
 * owner closes any descriptor of the file, in any way, and not when a child
 * does: so a lock on the socket's last possible byte reports just those closes.
 */
#include <linux/module.h>

#include "core/recall.h"
#include "core/table.h"
#include "socket/socket.h"

static void ss_close_watch_locked(struct file_lock *lock, struct file_lock *request)
{
	__module_get(THIS_MODULE);
}

static void ss_close_watch_closed(struct file_lock *lock)
{
	struct socket *sock = sock_from_file(ss_flock(lock, file));
	struct ss_session *s = ss_table_find(sock->sk);

	if (s && READ_ONCE(s->owner) == ss_flock(lock, owner))
		ss_session_freeze(s, SPLITSTACK_REASON_CLOSED);
	module_put(THIS_MODULE);
}

static const struct file_lock_operations ss_close_watch_lock_ops = {
	.fl_copy_lock = ss_close_watch_locked,
	.fl_release_private = ss_close_watch_closed,
};

/* A lock of the program's own would have absorbed ours, callbacks and all. */
static bool ss_close_watch_is_set(struct file *file)
{
	struct file_lock_context *locks = file_inode(file)->i_flctx;
	struct list_head *node;
	bool found = false;

	spin_lock(&locks->flc_lock);
	list_for_each(node, &locks->flc_posix) {
		struct file_lock *lock = ss_flock_entry(node);

		found |= ss_flock(lock, owner) == current->files &&
			 lock->fl_ops == &ss_close_watch_lock_ops;
	}
	spin_unlock(&locks->flc_lock);
	return found;
}

/* Fails with EBADF if another thread has closed @fd meanwhile, or with ENOLCK. */
int ss_close_watch_add(int fd, struct file *file)
{
	struct file_lock lock;
	struct file *now;
	int err;

	locks_init_lock(&lock);
	ss_flock(&lock, type) = F_RDLCK;
	ss_flock(&lock, flags) = FL_POSIX;
	ss_flock(&lock, owner) = current->files;
	ss_flock(&lock, pid) = current->tgid;
	ss_flock(&lock, file) = file;
	lock.fl_start = OFFSET_MAX;
	lock.fl_end = OFFSET_MAX;
	lock.fl_ops = &ss_close_watch_lock_ops;
	err = posix_lock_file(file, &lock, NULL);
	if (err)
		return -ENOLCK;

	/* Either a racing close finds the lock, or we find its descriptor gone. */
	smp_mb();
	now = fget(fd);
	if (now)
		fput(now);
	if (now == file)
		return ss_close_watch_is_set(file) ? 0 : -ENOLCK;
	locks_remove_posix(file, current->files);
	return -EBADF;
}
