// SPDX-License-Identifier: MIT
/*
 * The library's one descriptor. It is opened at start, while the program still
 * has its privileges and its root, and kept where the program will not meet it.
 * These are raw calls: libc's would be hooks or cancellation points.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "device.h"
#include "libc.h"
#include "uapi/splitstack.h"

/* A higher number would only enlarge the descriptor table, which fork copies. */
#define DEVICE_FD_MAX	1024

static int device_fd = -1;
static dev_t device_number;

/* A copy of @fd just past the program's limit if that is possible, or else high up. */
static int device_copy_aside(int fd)
{
	struct rlimit limit, raised;
	int copy = -1;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return -1;
	raised = (struct rlimit) { limit.rlim_cur + 2, limit.rlim_max };
	if (limit.rlim_cur <= DEVICE_FD_MAX && !setrlimit(RLIMIT_NOFILE, &raised)) {
		copy = fcntl(fd, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	for (int from = (int)size_min(limit.rlim_cur - 1, DEVICE_FD_MAX);
	     copy < 0 && from > STDERR_FILENO; from /= 2)
		copy = fcntl(fd, F_DUPFD_CLOEXEC, from);
	return copy;
}

static void device_replace(int fd)
{
	store_relaxed(&device_fd, device_copy_aside(fd));
	LIBC(syscall)(SYS_close, fd);
}

bool device_open(void)
{
	int fd = (int)LIBC(syscall)(SYS_openat, AT_FDCWD, SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);
	struct stat st;

	if (fd < 0) {
		store_relaxed(&device_fd, -1);
		return false;
	}
	if (!fstat(fd, &st))
		device_number = st.st_rdev;
	device_replace(fd);
	return load_relaxed(&device_fd) >= 0;
}

/* A raw call may have closed it, and the program may have the number by now. */
static bool device_is_at(int fd)
{
	struct stat st;

	return !fstat(fd, &st) && S_ISCHR(st.st_mode) && st.st_rdev == device_number;
}

int device_within(unsigned int first, unsigned int last)
{
	int fd = load_relaxed(&device_fd), saved;
	bool ours;

	if (fd < 0 || (unsigned int)fd < first || (unsigned int)fd > last)
		return -1;
	saved = errno;
	ours = device_is_at(fd);
	errno = saved;
	return ours ? fd : -1;
}

void device_move(void)
{
	device_replace(load_relaxed(&device_fd));
}

void device_close(void)
{
	int fd = device_within(0, ~0U);

	store_relaxed(&device_fd, -1);
	if (fd >= 0)
		LIBC(syscall)(SYS_close, fd);
}

int device_ioctl(unsigned long request, void *arg)
{
	int fd = load_relaxed(&device_fd), err;

	if (fd < 0)
		return -ENODEV;
	if (!ioctl(fd, request, arg))
		return 0;
	err = errno;
	if (err == EAGAIN || err == ENOTSOCK || err == EPROTONOSUPPORT || device_is_at(fd))
		return -err;
	if (!device_open())
		return -ENODEV;
	return ioctl(load_relaxed(&device_fd), request, arg) ? -errno : 0;
}

uint64_t device_features(void)
{
	struct splitstack_layout layout = {
		.tx_size = SPLITSTACK_RING_MAX,
		.rx_size = SPLITSTACK_RING_MAX,
	};

	return device_ioctl(SPLITSTACK_IOC_LAYOUT, &layout) ? 0 : layout.features;
}

int device_map(size_t length, uint64_t offset, void **address)
{
	*address = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, load_relaxed(&device_fd),
			(off_t)offset);
	return *address == MAP_FAILED ? -errno : 0;
}
