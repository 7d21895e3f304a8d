// SPDX-License-Identifier: GPL-2.0
/* A page that tells a program why its epoll instance was woken. uapi calls it a journal. */
#include <linux/magic.h>
#include <linux/poll.h>

#include "core/page.h"
#include "parts.h"

/* The lock of the epoll file's wait queue serializes the entries. */
struct ss_wakeup_log {
	struct ss_page page;
	u32 head;
	struct file *epoll;
	poll_table table;
	wait_queue_head_t *queue;
	struct wait_queue_entry waiter;
};

/*
 * Other files may wake the instance during a delivery: an interrupt's, a signalfd
 * for SIGIO, a nested epoll. A cause is good for one entry, so if one of them takes
 * it, the socket's own wake-up is entered with none.
 */
static int ss_wakeup_log_wake(struct wait_queue_entry *waiter, unsigned int mode, int sync,
			      void *key)
{
	struct ss_wakeup_log *log = container_of(waiter, struct ss_wakeup_log, waiter);
	const struct ss_session *s = this_cpu_read(ss_session_waking);
	struct splitstack_journal *shared = log->page.shared;
	struct splitstack_wakeup *entry;

	BUILD_BUG_ON(sizeof(*shared) > PAGE_SIZE);
	this_cpu_write(ss_session_waking, NULL);
	entry = &shared->entries[log->head++ % SPLITSTACK_JOURNAL_ENTRIES];
	WRITE_ONCE(entry->fd, s ? READ_ONCE(s->fd) : -1);
	WRITE_ONCE(entry->cookie, s ? atomic64_read(&s->sk->sk_cookie) : 0);
	smp_store_release(&shared->head, log->head); /* (H) */
	return 0;
}

static void ss_wakeup_log_unmapped(struct ss_page *page)
{
	struct ss_wakeup_log *log = container_of(page, struct ss_wakeup_log, page);

	if (log->queue)
		remove_wait_queue(log->queue, &log->waiter);
	if (log->epoll)
		fput(log->epoll);
}

static const struct ss_page_type ss_wakeup_log_type = {
	.offset = SPLITSTACK_JOURNAL_OFFSET,
	.size = sizeof(struct ss_wakeup_log),
	.unmapped = ss_wakeup_log_unmapped,
};

/* Such a file has one wait queue, which lasts as long as it does. */
static bool ss_wakeup_log_file_is_epoll(const struct file *file)
{
	return file_inode(file)->i_sb->s_magic == ANON_INODE_FS_MAGIC &&
	       !strcmp(file->f_path.dentry->d_name.name, "[eventpoll]");
}

static void ss_wakeup_log_enqueue(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct ss_wakeup_log *log = container_of(table, struct ss_wakeup_log, table);

	log->queue = queue;
	init_waitqueue_func_entry(&log->waiter, ss_wakeup_log_wake);
	add_wait_queue(queue, &log->waiter);
}

static int ss_wakeup_log_follow(struct ss_wakeup_log *log, struct file *file)
{
	if (!ss_wakeup_log_file_is_epoll(file))
		return -EINVAL;
	if (cmpxchg(&log->epoll, NULL, file))
		return -EBUSY;
	get_file(file);
	init_poll_funcptr(&log->table, ss_wakeup_log_enqueue);
	vfs_poll(file, &log->table);
	return 0;
}

static int ss_wakeup_log_attach(void *arg, const struct ss_caller *caller)
{
	const struct splitstack_attach *request = arg;
	struct ss_page *page;
	struct file *file;
	int err = -EBADF;

	page = request->flags ? NULL : ss_page_get(request->journal, &ss_wakeup_log_type);
	if (!page)
		return -EINVAL;
	file = fget(request->fd);
	if (file) {
		err = ss_wakeup_log_follow(container_of(page, struct ss_wakeup_log, page), file);
		fput(file);
	}
	ss_page_put(page);
	return err;
}

struct ss_part ss_wakeup_log_part = {
	.features = SPLITSTACK_FEATURE_JOURNAL,
	.commands = { SS_COMMAND(ATTACH, attach, flags, ss_wakeup_log_attach) },
	.page = &ss_wakeup_log_type,
};
