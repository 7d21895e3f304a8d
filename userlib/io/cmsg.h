/* SPDX-License-Identifier: MIT */
/* A datagram's control messages, as the kernel writes them. */
#ifndef USERLIB_IO_CMSG_H
#define USERLIB_IO_CMSG_H

#include <sys/socket.h>

#include "ring/ring.h"

/* For msg_controllen and msg_flags, once the read has been committed. */
struct cmsg_result {
	uint32_t len;
	int flags;
};

struct cmsg_result cmsg_write_some(uint32_t wanted, const struct splitstack_datagram *record,
				   const struct msghdr *msg);

/* Fills the control buffer of @msg, and leaves @msg itself as it is. */
static inline struct cmsg_result cmsg_write(const struct slot *slot,
					    const struct splitstack_datagram *record,
					    const struct msghdr *msg)
{
	uint32_t wanted = load_relaxed(&slot->control->rx.controls);

	return wanted ? cmsg_write_some(wanted, record, msg) : (struct cmsg_result) { 0 };
}

#endif
