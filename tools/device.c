// SPDX-License-Identifier: MIT
/* Opening the module's device, and what to tell the user when that fails. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "device.h"
#include "util.h"

int device_open(void)
{
	int fd = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static const char *device_remedy(int error)
{
	switch (error) {
	case -ENOENT:
	case -ENODEV:
	case -ENXIO:
		return " The module is not loaded: as root, modprobe splitstack (or insmod it).";
	case -EACCES:
	case -EPERM:
		return " Be root, or join its group (usermod -aG splitstack USER) and log in anew.";
	default:
		return "";
	}
}

void device_explain(int error, const char *consequence)
{
	say("cannot open %s: %s.%s%s%s", SPLITSTACK_DEVICE, strerror(-error), device_remedy(error),
	    consequence ? " " : "", consequence ? consequence : "");
}

int device_require(const char *consequence)
{
	int fd = device_open();

	if (fd < 0) {
		device_explain(fd, consequence);
		exit(EXIT_FAILURE);
	}
	return fd;
}

void device_ask(int device, unsigned long request, void *argument, const char *what)
{
	if (!ioctl(device, request, argument))
		return;
	if (errno == ENOTTY || errno == E2BIG)
		die("cannot %s: the loaded module is older than this command; reload it", what);
	die("cannot %s: %m%s", what, errno == EPERM ? "; this is for the host's root" : "");
}

__u64 device_features(int device)
{
	struct splitstack_layout layout = {
		.tx_size = SPLITSTACK_RING_MAX,
		.rx_size = SPLITSTACK_RING_MAX,
	};

	return ioctl(device, SPLITSTACK_IOC_LAYOUT, &layout) ? 0 : layout.features;
}

bool device_suits_library(int device)
{
	return device_features(device) & SPLITSTACK_FEATURE_CALL;
}

struct splitstack_host device_host(int device, __u32 flags)
{
	struct splitstack_host host = { .flags = flags };

	device_ask(device, SPLITSTACK_IOC_HOST, &host,
		   flags ? "switch the host" : "read the host's state");
	return host;
}
