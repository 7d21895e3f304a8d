// SPDX-License-Identifier: GPL-2.0
/* Runners are this program again, since the library reads its settings at start. */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "sequence_stage.h"
#include "uapi/splitstack.h"

#define RUNNER_VARIABLE	"SEQUENCE_RUNNER"
/* Both runners start with the same descriptors, so dup gives them the same numbers. */
#define RUNNER_FIRST_FD	100

/* Shared memory. A byte on the channel hands it to the other side. */
struct sequence_desk {
	struct network nets[2];
	enum sequence_mode mode;
	int device;		/* in the runner, whose library may not have found it */
	struct sequence seq;
	struct sequence_trace trace;
};

static struct sequence_desk *runner_map(int fd)
{
	void *desk = mmap(NULL, sizeof(struct sequence_desk), PROT_READ | PROT_WRITE, MAP_SHARED,
			  fd, 0);

	if (desk == MAP_FAILED)
		err(1, "map the desk");
	return desk;
}

/* Keeps to the @nth of the CPUs that are allowed, or to the last. */
static void runner_pin(int nth)
{
	cpu_set_t set;
	int chosen = 0;

	if (sched_getaffinity(0, sizeof(set), &set))
		err(1, "sched_getaffinity");
	for (int cpu = 0; cpu < CPU_SETSIZE && nth >= 0; cpu++) {
		if (CPU_ISSET(cpu, &set)) {
			chosen = cpu;
			nth--;
		}
	}
	CPU_ZERO(&set);
	CPU_SET(chosen, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "sched_setaffinity");
}

/* A library that finds no device passes every call on. */
static void runner_hide_device(void)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "/dev", "tmpfs", 0, NULL))
		err(1, "hide the device");
}

static int runner_keep(int fd)
{
	fd = fcntl(fd, F_DUPFD, RUNNER_FIRST_FD);
	if (fd < 0)
		err(1, "keep a descriptor");
	return fd;
}

static void runner_exec(struct sequence_desk *desk, int memory, int channel)
{
	char text[32];

	for (int i = 0; i < 4; i++)
		desk->nets[i / 2].ns[i % 2] = runner_keep(desk->nets[i / 2].ns[i % 2]);
	memory = runner_keep(memory);
	snprintf(text, sizeof(text), "%d %d", memory, runner_keep(channel));
	setenv(RUNNER_VARIABLE, text, 1);
	if (desk->mode == MODE_PACKETS || desk->mode == MODE_SHORTCUT)
		setenv("SPLITSTACK_EAGER", "1", 1);
	if (desk->mode == MODE_PACKETS)
		setenv("SPLITSTACK_SHORTCUT", "0", 1);
	desk->device = runner_keep(open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC));
	if (desk->mode == MODE_PLAIN || desk->mode == MODE_ATTACHED)
		runner_hide_device();
	execl("/proc/self/exe", program_invocation_name, NULL);
	err(1, "start a runner");
}

void sequence_runner_start(struct sequence_runner *runner, const struct network nets[2], int cpu,
			   enum sequence_mode mode)
{
	int memory = memfd_create("desk", MFD_CLOEXEC), channel[2];

	if (memory < 0 || ftruncate(memory, sizeof(struct sequence_desk)) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel))
		err(1, "prepare a runner");
	runner->desk = runner_map(memory);
	*runner->desk = (struct sequence_desk) { .nets = { nets[0], nets[1] }, .mode = mode };
	runner->channel = channel[0];
	runner->pid = fork();
	if (runner->pid < 0)
		err(1, "fork");
	if (!runner->pid) {
		runner_pin(cpu);
		runner_exec(runner->desk, memory, channel[1]);
	}
	close(memory);
	close(channel[1]);
}

void sequence_runner_stop(struct sequence_runner *runner)
{
	int status;

	close(runner->channel);
	if (waitpid(runner->pid, &status, 0) != runner->pid || status)
		errx(1, "a runner ended badly");
	munmap(runner->desk, sizeof(*runner->desk));
}

/* This finds the new pair at once. One sequence in four keeps to packets. */
static void runner_attach(const struct sequence_desk *desk)
{
	struct splitstack_attachment request = {
		.target = SPLITSTACK_TARGET_PROCESS,
		.pid = getpid(),
		.flags = SPLITSTACK_ATTACHMENT_EAGER |
			 (desk->seq.seed / 8 % 4 ? SPLITSTACK_MIGRATE_SHORTCUT : 0),
	};

	if (ioctl(desk->device, SPLITSTACK_IOC_ATTACHMENT_ADD, &request))
		err(1, "attach the runner");
}

void sequence_runner_serve(void)
{
	const char *text = getenv(RUNNER_VARIABLE);
	struct sequence_desk *desk;
	static struct stage stage;
	int memory, channel;
	char byte;

	if (!text || sscanf(text, "%d %d", &memory, &channel) != 2)
		return;
	desk = runner_map(memory);
	stage_init(&stage, desk->nets);
	stage.device = desk->mode == MODE_ATTACHED ? desk->device : -1;
	while (read(channel, &byte, 1) == 1) {
		stage_open(&stage, &desk->nets[desk->seq.kind.link], &desk->seq.kind);
		if (desk->mode == MODE_ATTACHED)
			runner_attach(desk);
		sequence_execute(&stage, &desk->seq, desk->mode != MODE_PLAIN, &desk->trace);
		stage_close(&stage);
		if (write(channel, &byte, 1) != 1)
			err(1, "answer");
	}
	exit(0);
}

void sequence_runner_submit(struct sequence_runner *runner, const struct sequence *seq)
{
	runner->desk->seq = *seq;
	if (send(runner->channel, "", 1, MSG_NOSIGNAL) != 1)
		err(1, "reach a runner");
}

void sequence_runner_collect(struct sequence_runner *runner, struct sequence_trace *trace)
{
	char byte;

	if (read(runner->channel, &byte, 1) != 1)
		errx(1, "a runner died on seed %llu", (unsigned long long)runner->desk->seq.seed);
	*trace = runner->desk->trace;
}
