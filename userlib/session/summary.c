// SPDX-License-Identifier: MIT
#include <poll.h>
#include <stdlib.h>

#include "base/libc.h"
#include "session/device.h"
#include "session/process.h"
#include "session/summary.h"

uint64_t summary_key;

void summary_init(void)
{
	summary_key = libc_strtoull(secure_getenv(SUMMARY_VARIABLE) ?: "", NULL, 16);
}

void summary_enrol(int fd, uint32_t reason)
{
	struct splitstack_enrol request = { .key = summary_key, .fd = fd, .reason = reason };

	if (summary_key)
		device_ioctl(fd, SPLITSTACK_IOC_ENROL, &request);
}

/*
 * The observer prints when the program has gone, by which time a shell has
 * moved on. So on a normal exit, tell it first and wait until it has finished.
 */
static __attribute__((destructor)) void summary_await(void)
{
	struct sockaddr_un address;
	struct pollfd observer;

	if (!summary_key || !load_relaxed(&this_process))
		return;
	address = summary_address(summary_key, getpid());
	observer = (struct pollfd) {
		.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
		.events = POLLIN,
	};
	if (!connect(observer.fd, (struct sockaddr *)&address, sizeof(address)))
		poll(&observer, 1, SUMMARY_WAIT_MS);
	close(observer.fd);
}
