// SPDX-License-Identifier: MIT
/*
 * Migrates a TCP session, sends and receives through its rings, and returns it,
 * with the ioctls alone. The letters name steps in uapi/splitstack.h.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "loopback.h"
#include "uapi/splitstack.h"

#define RING_SIZE (1U << 17)

struct session {
	int fd;
	uint32_t generation;
	struct splitstack_control *control;
	char *tx, *rx;
};

static struct session migrate(int device, int fd)
{
	struct splitstack_layout layout = { .tx_size = RING_SIZE, .rx_size = RING_SIZE };
	struct splitstack_migrate request = { .fd = fd };
	char *slot;

	if (ioctl(device, SPLITSTACK_IOC_LAYOUT, &layout))
		err(1, "layout");
	slot = mmap(NULL, layout.length, PROT_READ | PROT_WRITE, MAP_SHARED, device,
		    (off_t)layout.mmap_offset);
	if (slot == MAP_FAILED)
		err(1, "mmap");
	request.slot = (uintptr_t)slot;
	if (ioctl(device, SPLITSTACK_IOC_MIGRATE, &request))
		err(1, "not migrated (reason %u)", request.reason);
	return (struct session) {
		.fd = fd,
		.generation = request.generation,
		.control = (struct splitstack_control *)(slot + layout.control_offset),
		.tx = slot + layout.tx_offset,
		.rx = slot + layout.rx_offset,
	};
}

static bool is_ours(const struct session *s, __u64 word)
{
	return word >> SPLITSTACK_GENERATION_SHIFT == s->generation;
}

/* (C): fails if the module has recalled the session since @word was read. */
static bool commit(__u64 *target, __u64 word, uint32_t len)
{
	__u64 next = (word & ~(__u64)UINT32_MAX) | (uint32_t)(word + len);

	return __atomic_compare_exchange_n(target, &word, next, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_RELAXED);
}

/* The real call is always right, so it is the answer to whatever is unusual. */
static ssize_t ring_send(const struct session *s, const char *data, uint32_t len)
{
	struct splitstack_tx *tx = &s->control->tx;
	__u64 word = __atomic_load_n(&tx->produced, __ATOMIC_ACQUIRE);		/* (A) */
	uint32_t used = word - __atomic_load_n(&tx->acked, __ATOMIC_ACQUIRE);	/* (B) */

	if (!is_ours(s, word) || len > RING_SIZE - used)
		return send(s->fd, data, len, 0);
	memcpy(s->tx + word % RING_SIZE, data, len);
	if (!commit(&tx->produced, word, len))
		return send(s->fd, data, len, 0);
	send(s->fd, NULL, 0, MSG_SPLITSTACK);	/* the doorbell */
	return len;
}

static ssize_t ring_receive(const struct session *s, char *data, uint32_t size)
{
	struct splitstack_rx *rx = &s->control->rx;
	ssize_t ret = recv(s->fd, data, size, MSG_SPLITSTACK);	/* the wait */
	uint32_t len;
	__u64 word;

	if (ret >= 0 || errno != SPLITSTACK_ERING)
		return ret;
	word = __atomic_load_n(&rx->consumed, __ATOMIC_ACQUIRE);	/* (A) */
	len = __atomic_load_n(&rx->produced, __ATOMIC_ACQUIRE) - word;	/* (B) */
	if (!is_ours(s, word))
		return recv(s->fd, data, size, 0);
	len = len < size ? len : size;
	memcpy(data, s->rx + word % RING_SIZE, len);
	if (!commit(&rx->consumed, word, len))
		return recv(s->fd, data, size, 0);
	send(s->fd, NULL, 0, MSG_SPLITSTACK | MSG_SPLITSTACK_ACK);	/* the window has opened */
	return len;
}

int main(void)
{
	int device = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC), fd[2];
	struct splitstack_return request;
	struct splitstack_query query;
	struct session s;
	char reply[8] = "";

	if (device < 0)
		err(1, SPLITSTACK_DEVICE);
	loopback_pair(fd);
	s = migrate(device, fd[0]);
	if (ring_send(&s, "hello", 5) != 5)
		err(1, "send");
	loopback_echo(fd[1], 5);
	if (ring_receive(&s, reply, sizeof(reply) - 1) < 0)
		err(1, "receive");

	request = (struct splitstack_return) { .fd = s.fd };
	query = (struct splitstack_query) { .fd = s.fd };
	if (ioctl(device, SPLITSTACK_IOC_RETURN, &request) ||
	    ioctl(device, SPLITSTACK_IOC_QUERY, &query))
		err(1, "return and query");
	printf("%s: carried %llu bytes out and %llu in\n", reply, query.tx_bytes, query.rx_bytes);
	return 0;
}
