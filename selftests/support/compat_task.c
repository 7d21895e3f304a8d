// SPDX-License-Identifier: GPL-2.0
/* Calls that block in another thread, and children that report by their status. */
#include <err.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compat.h"

static void *task_run(void *arg)
{
	struct task *task = arg;

	__atomic_store_n(&task->tid, gettid(), __ATOMIC_RELEASE);
	task->result = outcome(task->call(task->fd));
	return NULL;
}

void task_start(struct task *task, long (*call)(int fd), int fd)
{
	*task = (struct task) { .call = call, .fd = fd, .result = -ECANCELED };
	errno = pthread_create(&task->thread, NULL, task_run, task);
	if (errno)
		err(1, "pthread_create");
}

static bool task_is_asleep(struct task *task)
{
	char path[64], state = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat",
		 __atomic_load_n(&task->tid, __ATOMIC_ACQUIRE));
	file = fopen(path, "r");
	if (!file)
		return false;
	if (fscanf(file, "%*d %*s %c", &state) != 1)
		state = 0;
	fclose(file);
	return state == 'S';
}

bool task_sleeps(struct task *task)
{
	if (eventually(task_is_asleep(task)))
		return true;
	printf("# the call did not block\n");
	return false;
}

bool task_blocks(struct task *task, long (*call)(int fd), int fd)
{
	task_start(task, call, fd);
	return task_sleeps(task);
}

long task_finish(struct task *task)
{
	pthread_join(task->thread, NULL);
	return task->result;
}

long receive_byte(int fd)
{
	unsigned char byte;
	ssize_t got = recv(fd, &byte, 1, 0);

	return got == 1 ? byte : got;
}

bool exits_well(pid_t child)
{
	int status = -1;

	if (child > 0 && waitpid(child, &status, 0) == child && !status)
		return true;
	printf("# the child's status is %#x\n", status);
	return false;
}
