// SPDX-License-Identifier: GPL-2.0
/* Running a case plain or migrated, and checking that it ran where it should. */
#include <err.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "compat.h"
#include "uapi/splitstack.h"

struct network compat_network;

static bool case_is_migrated;
static struct splitstack_stats stats_at_begin;

static struct splitstack_stats compat_stats(void)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR);
	struct splitstack_stats stats = { 0 };

	if (device < 0 || ioctl(device, SPLITSTACK_IOC_STATS, &stats))
		err(1, SPLITSTACK_DEVICE);
	close(device);
	return stats;
}

unsigned long long compat_migrations(void)
{
	return compat_stats().migrations;
}

long long compat_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

bool compat_is_eager(void)
{
	return !strcmp(getenv("SPLITSTACK_EAGER") ?: "", "1");
}

void compat_start(void)
{
	network_create(&compat_network, LINK_VETH);
	network_enter(&compat_network, 0);
}

/* For the programs that a case executes, in which the library starts afresh. */
static void compat_hide_device(void)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount(SPLITSTACK_DEVICE, SPLITSTACK_DEVICE, NULL, MS_BIND, NULL) ||
	    mount(NULL, SPLITSTACK_DEVICE, NULL, MS_REMOUNT | MS_BIND | MS_NODEV, NULL))
		err(1, "hide the device");
}

/* The library stands down before a seccomp filter, even one that the kernel cannot read. */
static void compat_stand_down(void)
{
	if (outcome(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 1L)) != -EFAULT)
		errx(1, "a filter at a bad address was not refused");
}

void compat_begin(bool migrated)
{
	case_is_migrated = migrated;
	if (migrated) {
		stats_at_begin = compat_stats();
		return;
	}
	compat_stand_down();
	compat_hide_device();
}

bool compat_connect(const struct network *net, int family, int type, int *s, int *peer)
{
	int fd[2];

	pair_create(net, family, type, fd);
	*s = fd[0];
	*peer = fd[1];
	if (type == SOCK_STREAM && option_set(*peer, SOL_TCP, TCP_NODELAY, 1))
		err(1, "TCP_NODELAY");
	if (case_is_migrated && splitstack_return(*peer))
		err(1, "splitstack_return");
	return in_place(*s);
}

bool in_place(int fd)
{
	if (case_is_migrated)
		return socket_migrate(fd);
	if (outcome(splitstack_migrate(fd)) == -ENODEV)
		return true;
	printf("# the module is within reach of a plain case\n");
	return false;
}

/* A stalled host can make any acknowledgment late, and any session idle. */
static bool compat_reason_is_timer(int reason)
{
	return reason == SPLITSTACK_REASON_OVERDUE || reason == SPLITSTACK_REASON_IDLE ||
	       reason == SPLITSTACK_REASON_WINDOW;
}

bool never_recalled(void)
{
	struct splitstack_stats now;

	if (!case_is_migrated)
		return true;
	now = compat_stats();
	for (int i = 0; i < SPLITSTACK_REASON_SLOTS; i++) {
		if (now.recalled[i] != stats_at_begin.recalled[i] && !compat_reason_is_timer(i)) {
			printf("# recalled: %s\n", splitstack_reason_text(i));
			return false;
		}
	}
	return true;
}

bool has_carried(int fd, size_t tx_bytes, size_t rx_bytes)
{
	struct splitstack_info info;

	if (!case_is_migrated)
		return in_place(fd);
	info = socket_info(fd);
	if (info.tx_bytes >= tx_bytes && info.rx_bytes >= rx_bytes)
		return true;
	printf("# the library sent %llu and received %llu bytes; last reason: %s\n",
	       (unsigned long long)info.tx_bytes, (unsigned long long)info.rx_bytes,
	       splitstack_reason_text(info.reason));
	return false;
}

bool is_carried(int s, int peer)
{
	long long deadline = compat_now_ms() + PATIENCE_MS;
	struct splitstack_info before, now;

	if (!case_is_migrated)
		return converses(s, peer) && in_place(s);
	before = socket_info(s);
	do {
		if (!converses(s, peer))
			return false;
		now = socket_info(s);
	} while ((now.tx_bytes == before.tx_bytes || now.rx_bytes == before.rx_bytes) &&
		 compat_now_ms() < deadline);
	return has_carried(s, before.tx_bytes + 1, before.rx_bytes + 1);
}
