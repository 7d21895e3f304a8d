// SPDX-License-Identifier: MIT
/*
 * The library's way to the module. It opens the device at start, while the program still
 * has its privileges and its root, and keeps a mapping of it as a handle, since the
 * program could see or close a descriptor.
 * These are raw calls where libc's would be hooks or cancellation points.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/mman.h>

#include "base/libc.h"
#include "session/device.h"
#include "uapi/splitstack.h"

static void *device_handle;

bool device_open(void)
{
	int fd = (int)LIBC(syscall)(SYS_openat, AT_FDCWD, SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);
	void *handle;

	if (fd < 0)
		return false;
	handle = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, SPLITSTACK_HANDLE_OFFSET);
	LIBC(syscall)(SYS_close, fd);
	if (handle != MAP_FAILED)
		store_relaxed(&device_handle, handle);
	return handle != MAP_FAILED;
}

void device_close(void)
{
	void *handle = __atomic_exchange_n(&device_handle, NULL, __ATOMIC_RELAXED);

	if (handle)
		munmap(handle, 1);
}

int device_ioctl(int socket, unsigned long request, void *arg)
{
	struct splitstack_call call = {
		.handle = (uintptr_t)load_relaxed(&device_handle),
		.argument = (uintptr_t)arg,
		.request = request,
	};

	if (!call.handle)
		return -ENODEV;
	if (!getsockopt(socket, SOL_IP, SPLITSTACK_SO_CALL, &call, &(socklen_t) { sizeof(call) }))
		return 0;
	/* These come from sockets of other families than IP. */
	return errno == EOPNOTSUPP || errno == ENOPROTOOPT ? -EPROTONOSUPPORT : -errno;
}

int device_map(int socket, size_t length, uint64_t offset, void **address)
{
	struct splitstack_map request = { .offset = offset, .length = length };
	int err = device_ioctl(socket, SPLITSTACK_IOC_MAP, &request);

	*address = (void *)(uintptr_t)request.address;
	return err;
}
