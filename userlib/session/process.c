// SPDX-License-Identifier: MIT
/* Starting and stopping the library in a process. */
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/libc.h"
#include "event/spin.h"
#include "policy/settings.h"
#include "session/device.h"
#include "session/process.h"
#include "session/slot.h"
#include "session/summary.h"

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

/* The process, locked, with no system call. The caller may be a vfork child. */
struct process *process_lock_to_look(void)
{
	struct process *process = load_acquire(&this_process);

	if (!process || !lock_take(&process->lock))
		return NULL;
	if (!process->migrated.tqh_last)
		TAILQ_INIT(&process->migrated);
	return process;
}

/* The process, locked, or NULL if its sessions cannot be changed from here. */
struct process *process_lock(void)
{
	return process_is_current() ? process_lock_to_look() : NULL;
}

/* Plain sockets from now on. Each session is recalled by its next call. */
void process_stand_down(void)
{
	struct process *process = load_acquire(&this_process);

	if (!process || !process_is_self(process))
		return;
	store_relaxed(&this_process, NULL);
	device_close();
}

/* Claims the wiped memory before a vfork child of the new process can. */
static void process_forked(void)
{
	if (this_process)
		process_is_self(this_process);
}

/* No hook of ours will see what the child does to the epoll instances that there are. */
static void process_forking(void)
{
	struct process *process = load_acquire(&this_process);

	if (process)
		store_relaxed(&process->epolls_shared, load_relaxed(&process->epolls));
}

static void process_activate(void)
{
	settings_init();
	summary_init();
	if (device_open()) {
		store_release(&this_process, process_allocate(sizeof(struct process)));
		process_forked();
		pthread_atfork(process_forking, process_forking, process_forked);
		spin_init();
		slot_init();
	}
}

static CONSTRUCTOR void process_start(void)
{
	int saved = errno;

	if (libc_init())
		process_activate();
	errno = saved;
}
