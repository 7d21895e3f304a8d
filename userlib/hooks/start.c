// SPDX-License-Identifier: MIT
/* The library's constructor, and its fork handlers. */
#include <errno.h>
#include <pthread.h>

#include "base/checker.h"
#include "base/libc.h"
#include "event/spin.h"
#include "policy/settings.h"
#include "session/device.h"
#include "session/slot.h"
#include "session/summary.h"

/* Claims the wiped memory before a vfork child of the new process can. */
static void start_in_child(void)
{
	if (this_process)
		process_is_self(this_process);
}

/* The parent's hooks will not see what the child does to the existing epoll instances. */
static void start_note_fork(void)
{
	struct process *process = load_acquire(&this_process);

	if (process)
		store_relaxed(&process->epolls_shared, load_relaxed(&process->epolls));
}

static void start_activate(void)
{
	settings_init();
	summary_init();
	if (device_open()) {
		store_release(&this_process, process_allocate(sizeof(struct process)));
		start_in_child();
		pthread_atfork(start_note_fork, start_note_fork, start_in_child);
		spin_init();
		slot_init();
	}
}

static CONSTRUCTOR void start(void)
{
	int saved = errno;

	if (libc_init() && !checker_needs_real_calls())
		start_activate();
	errno = saved;
}
