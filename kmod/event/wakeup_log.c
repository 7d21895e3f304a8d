// SPDX-License-Identifier: GPL-2.0
/* Journals: a page that tells a program why its epoll instance has been woken. */
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/poll.h>

#include "core/page.h"
#include "event/wakeup_log.h"

/* The lock of the epoll file's wait queue serializes the entries. */
struct ss_journal {
	struct ss_page page;
	u32 head;
	struct file *epoll;
	poll_table table;
	wait_queue_head_t *queue;
	struct wait_queue_entry waiter;
};

DEFINE_PER_CPU(const struct ss_session *, ss_journal_cause);

/*
 * Other files may wake the instance during a delivery: an interrupt's, a signalfd
 * for SIGIO, a nested epoll. A cause is good for one entry, so if one of them takes
 * it, the member's own wake-up is entered with none.
 */
static int ss_journal_wake(struct wait_queue_entry *waiter, unsigned int mode, int sync, void *key)
{
	struct ss_journal *journal = container_of(waiter, struct ss_journal, waiter);
	const struct ss_session *s = this_cpu_read(ss_journal_cause);
	struct splitstack_journal *shared = journal->page.shared;
	struct splitstack_wakeup *entry;

	this_cpu_write(ss_journal_cause, NULL);
	entry = &shared->entries[journal->head++ % SPLITSTACK_JOURNAL_ENTRIES];
	WRITE_ONCE(entry->fd, s ? READ_ONCE(s->fd) : -1);
	WRITE_ONCE(entry->cookie, s ? atomic64_read(&s->sk->sk_cookie) : 0);
	smp_store_release(&shared->head, journal->head); /* (H) */
	return 0;
}

static void ss_journal_unmapped(struct ss_page *page)
{
	struct ss_journal *journal = container_of(page, struct ss_journal, page);

	if (journal->queue)
		remove_wait_queue(journal->queue, &journal->waiter);
	if (journal->epoll)
		fput(journal->epoll);
}

static const struct ss_page_type ss_journal_type = {
	.size = sizeof(struct ss_journal),
	.unmapped = ss_journal_unmapped,
};

int ss_journal_mmap(struct vm_area_struct *vma)
{
	BUILD_BUG_ON(sizeof(struct splitstack_journal) > PAGE_SIZE);
	return ss_page_mmap(vma, &ss_journal_type);
}

/* Such a file has one wait queue, which lasts as long as it does. */
static bool ss_journal_file_is_epoll(const struct file *file)
{
	return file_inode(file)->i_sb->s_magic == ANON_INODE_FS_MAGIC &&
	       !strcmp(file->f_path.dentry->d_name.name, "[eventpoll]");
}

static void ss_journal_enqueue(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct ss_journal *journal = container_of(table, struct ss_journal, table);

	journal->queue = queue;
	init_waitqueue_func_entry(&journal->waiter, ss_journal_wake);
	add_wait_queue(queue, &journal->waiter);
}

static int ss_journal_follow(struct ss_journal *journal, struct file *file)
{
	if (!ss_journal_file_is_epoll(file))
		return -EINVAL;
	if (cmpxchg(&journal->epoll, NULL, file))
		return -EBUSY;
	get_file(file);
	init_poll_funcptr(&journal->table, ss_journal_enqueue);
	vfs_poll(file, &journal->table);
	return 0;
}

int ss_journal_attach(const struct splitstack_attach *request)
{
	struct ss_page *page;
	struct file *file;
	int err = -EBADF;

	page = request->flags ? NULL : ss_page_get(request->journal, &ss_journal_type);
	if (!page)
		return -EINVAL;
	file = fget(request->fd);
	if (file) {
		err = ss_journal_follow(container_of(page, struct ss_journal, page), file);
		fput(file);
	}
	ss_page_put(page);
	return err;
}
