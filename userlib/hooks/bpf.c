// SPDX-License-Identifier: MIT
/*
 * The module does not see a socket being added to a sockmap until the next packet or doorbell.
 * The map's programs must see the very next send, so return the session first.
 */
#include <errno.h>
#include <linux/bpf.h>

#include "base/libc.h"
#include "hooks/hook.h"
#include "session/descriptor.h"
#include "session/device.h"

/* The socket that an update is about to add, or -1. */
static int bpf_added_socket(const union bpf_attr *update)
{
	const void *value = (void *)(uintptr_t)update->value;
	struct bpf_map_info map = { 0 };
	union bpf_attr query = {
		.info = { update->map_fd, sizeof(map), (uintptr_t)&map },
	};

	if (!value || LIBC(syscall)(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &query, sizeof(query.info)) ||
	    (map.type != BPF_MAP_TYPE_SOCKMAP && map.type != BPF_MAP_TYPE_SOCKHASH))
		return -1;
	return map.value_size == sizeof(uint64_t) ? (int)*(uint64_t *)value : *(int *)value;
}

void hook_bpf(int command, const void *attr)
{
	struct splitstack_return request = { 0 };
	int saved = errno;

	if (command != BPF_MAP_UPDATE_ELEM || !attr || !process_has_sessions())
		return;
	request.fd = bpf_added_socket(attr);
	if (descriptor_session(request.fd))
		device_ioctl(request.fd, SPLITSTACK_IOC_RETURN, &request);
	errno = saved;
}
