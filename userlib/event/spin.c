// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/sysctl.h"
#include "event/spin.h"
#include "policy/settings.h"
#include "session/device.h"

__thread struct spinner spinner = { .fd = -1 };

/* The kernel then spins in the real call, and on the device's queue, which is better. */
static bool spin_is_kernels;

void spin_init(void)
{
	spin_is_kernels = sysctl_read("/proc/sys/net/core/busy_poll", 0);
}

/* A spin runs under the thread's own mask. */
static bool spin_suits_mask(const sigset_t *mask)
{
	sigset_t own;

	return !pthread_sigmask(SIG_BLOCK, NULL, &own) && !memcmp(&own, mask, _NSIG / 8);
}

bool spin_is_due(const sigset_t *mask)
{
	if (spinner.backoff.skips) {
		spinner.backoff.skips--;
		return false;
	}
	/* SO_BUSY_POLL, too, makes a session unsure. */
	return settings.spin_us && !spin_is_kernels &&
	       ready_descriptor(descriptor_find(spinner.fd), POLLIN, NULL) != READY_UNSURE &&
	       (!mask || spin_suits_mask(mask));
}

static int spin_in_module(const struct pollfd *set, size_t count, const struct watch *watch,
			  uint32_t spin_us)
{
	if (watch->count && watch->count <= SPLITSTACK_WATCH_WORDS)
		return device_ioctl(spinner.fd, SPLITSTACK_IOC_WATCH, &(struct splitstack_watch) {
			.words = (uintptr_t)watch->words,
			.count = watch->count,
			.spin_us = spin_us,
		});
	return device_ioctl(spinner.fd, SPLITSTACK_IOC_SPIN, &(struct splitstack_spin) {
		.fds = (uintptr_t)set,
		.count = count,
		.spin_us = spin_us,
	});
}

int spin(const struct pollfd *set, size_t count, const struct watch *watch, int64_t *timeout_ns)
{
	uint32_t spin_us = settings.spin_us;
	bool timed = *timeout_ns >= 0;
	int64_t deadline = timed ? clock_now_ns() + *timeout_ns : 0;
	int saved = errno, err;

	if (timed && *timeout_ns < spin_us * NSEC_PER_USEC)
		spin_us = *timeout_ns / NSEC_PER_USEC;
	err = spin_in_module(set, count, watch, spin_us);
	errno = saved;
	spinner.backoff = splitstack_spin_adapt(spinner.backoff, !err);
	if (err)
		spinner.fd = -1;
	if (timed) {
		int64_t left = deadline - clock_now_ns();

		*timeout_ns = left > 0 ? left : 0;
	}
	return err;
}
