// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "session/device.h"
#include "session/process.h"

struct process *this_process;

/* Never malloc: the program's allocator may be the caller. */
void *process_allocate(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	if (!madvise(memory, size, MADV_WIPEONFORK))
		return memory;
	munmap(memory, size);
	return NULL;
}

/* False in a vfork child, which has this memory but other descriptors. */
bool process_is_self(struct process *process)
{
	pid_t pid = getpid(), wiped = 0;

	return __atomic_compare_exchange_n(&process->pid, &wiped, pid, false, __ATOMIC_RELAXED,
					   __ATOMIC_RELAXED) || wiped == pid;
}

bool process_is_current(void)
{
	struct process *process = load_acquire(&this_process);

	return process && process_is_self(process);
}

/* As process_lock(), but with no system call, so the caller may be a vfork child. */
struct process *process_lock_to_look(void)
{
	struct process *process = load_acquire(&this_process);

	if (!process || !lock_take(&process->lock))
		return NULL;
	process->saved_errno = errno;
	if (!process->migrated.tqh_last)
		TAILQ_INIT(&process->migrated);
	return process;
}

/* The process, locked, or NULL if its sessions cannot be changed from here. */
struct process *process_lock(void)
{
	return process_is_current() ? process_lock_to_look() : NULL;
}

/* Also restores errno, which the work under the lock may have changed. */
void process_unlock(struct process *process)
{
	errno = process->saved_errno;
	lock_drop(&process->lock);
}

/* Turns the library off for good. Each session is recalled by its next call. */
void process_stand_down(void)
{
	struct process *process = load_acquire(&this_process);

	if (!process || !process_is_self(process))
		return;
	store_relaxed(&this_process, NULL);
	device_close();
}
