// SPDX-License-Identifier: GPL-2.0
/* Journals: a page that tells a program why its epoll instance has been woken. */
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/poll.h>

#include "compat.h"
#include "journal.h"

/* Its mappings hold it. The lock of the epoll file's wait queue serializes the entries. */
struct ss_journal {
	struct splitstack_journal *shared;
	u32 head;
	struct file *epoll;
	poll_table table;
	wait_queue_head_t *queue;
	struct wait_queue_entry waiter;
	struct kref ref;
	struct ss_quota quota;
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
	struct splitstack_wakeup *entry;

	this_cpu_write(ss_journal_cause, NULL);
	entry = &journal->shared->entries[journal->head++ % SPLITSTACK_JOURNAL_ENTRIES];
	WRITE_ONCE(entry->fd, s ? READ_ONCE(s->fd) : -1);
	WRITE_ONCE(entry->cookie, s ? atomic64_read(&s->sk->sk_cookie) : 0);
	smp_store_release(&journal->shared->head, journal->head); /* (H) */
	return 0;
}

static void ss_journal_free(struct kref *ref)
{
	struct ss_journal *journal = container_of(ref, struct ss_journal, ref);

	if (journal->queue)
		remove_wait_queue(journal->queue, &journal->waiter);
	if (journal->epoll)
		fput(journal->epoll);
	free_page((unsigned long)journal->shared);
	ss_quota_uncharge(&journal->quota);
	kfree(journal);
}

static void ss_journal_vm_open(struct vm_area_struct *vma)
{
	kref_get(&((struct ss_journal *)vma->vm_private_data)->ref);
}

static void ss_journal_vm_close(struct vm_area_struct *vma)
{
	kref_put(&((struct ss_journal *)vma->vm_private_data)->ref, ss_journal_free);
}

static const struct vm_operations_struct ss_journal_vm_ops = {
	.open = ss_journal_vm_open,
	.close = ss_journal_vm_close,
};

int ss_journal_mmap(struct vm_area_struct *vma)
{
	struct ss_journal *journal;
	int err;

	BUILD_BUG_ON(sizeof(*journal->shared) > PAGE_SIZE);
	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	journal = kzalloc(sizeof(*journal), GFP_KERNEL_ACCOUNT);
	if (!journal)
		return -ENOMEM;
	err = ss_quota_charge(&journal->quota, PAGE_SIZE);
	if (err) {
		kfree(journal);
		return err;
	}
	kref_init(&journal->ref);

	journal->shared = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP | VM_MIXEDMAP);
	err = journal->shared ? vm_insert_page(vma, vma->vm_start, virt_to_page(journal->shared)) :
				-ENOMEM;
	if (err) {
		kref_put(&journal->ref, ss_journal_free);
		return err;
	}
	vma->vm_private_data = journal;
	vma->vm_ops = &ss_journal_vm_ops;
	return 0;
}

/* Polling an epoll file takes a lock under which it faults, so the address space is let go. */
static struct ss_journal *ss_journal_get(u64 address)
{
	struct ss_journal *journal = NULL;
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &ss_journal_vm_ops && vma->vm_start == address) {
		journal = vma->vm_private_data;
		kref_get(&journal->ref);
	}
	mmap_read_unlock(current->mm);
	return journal;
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
	struct ss_journal *journal;
	struct file *file;
	int err = -EBADF;

	journal = request->flags ? NULL : ss_journal_get(request->journal);
	if (!journal)
		return -EINVAL;
	file = fget(request->fd);
	if (file) {
		err = ss_journal_follow(journal, file);
		fput(file);
	}
	kref_put(&journal->ref, ss_journal_free);
	return err;
}
