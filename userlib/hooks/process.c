// SPDX-License-Identifier: MIT
/* Calls after which the library must turn itself off and leave the program plain sockets. */
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/single_threaded.h>

#include "base/libc.h"
#include "event/interest.h"
#include "event/ready_list.h"
#include "hooks/hook.h"

#define SYSCALL_ARGS	6
#define PRCTL_ARGS	4

/* With two tables in one process, a number no longer names one socket. */
void hook_unshare_descriptors(void)
{
	/* A libc in which the library is inactive may lack the variable. */
	if (load_acquire(&this_process) && !__libc_single_threaded)
		process_stand_down();
}

PUBLIC int unshare(int flags)
{
	if (flags & CLONE_FILES)
		hook_unshare_descriptors();
	return LIBC(unshare)(flags);
}

/* A filter written for the program would not allow the calls that the library makes. */
static void hook_prctl(long option, long mode, long program)
{
	if (option == PR_SET_SECCOMP &&
	    (mode == SECCOMP_MODE_STRICT || (mode == SECCOMP_MODE_FILTER && program)))
		process_stand_down();
}

/* libseccomp probes with arguments that install nothing. */
static void hook_seccomp(unsigned int operation, unsigned int flags, long program)
{
	if ((operation == SECCOMP_SET_MODE_STRICT && !flags) ||
	    (operation == SECCOMP_SET_MODE_FILTER && program))
		process_stand_down();
}

/* As libc does, these two take all the arguments that there could be. */
PUBLIC int prctl(int option, ...)
{
	long arg[PRCTL_ARGS];
	va_list list;

	va_start(list, option);
	for (int i = 0; i < PRCTL_ARGS; i++)
		arg[i] = va_arg(list, long);
	va_end(list);
	hook_prctl(option, (int)arg[0], arg[1]);
	return LIBC(prctl)(option, arg[0], arg[1], arg[2], arg[3]);
}

PUBLIC long syscall(long number, ...)
{
	long arg[SYSCALL_ARGS];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < SYSCALL_ARGS; i++)
		arg[i] = va_arg(list, long);
	va_end(list);

	if (number == SYS_close_range)
		return hook_close_range(arg[0], arg[1], (int)arg[2]);
	if (number == SYS_epoll_ctl)
		return interest_control((int)arg[0], (int)arg[1], (int)arg[2],
				      (void *)arg[3]);
	if (number == SYS_bpf)
		hook_bpf((int)arg[0], (void *)arg[1]);
	if (number == SYS_close)
		ready_list_forget((int)arg[0]);
	if (number == SYS_setsockopt)
		return hook_setsockopt((int)arg[0], (int)arg[1], (int)arg[2], arg[3], arg[4]);
	if (number == SYS_seccomp)
		hook_seccomp(arg[0], arg[1], arg[2]);
	else if (number == SYS_prctl)
		hook_prctl((int)arg[0], (int)arg[1], arg[2]);
	else if (number == SYS_unshare && (arg[0] & CLONE_FILES))
		hook_unshare_descriptors();
	return LIBC(syscall)(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}
