// SPDX-License-Identifier: MIT
/* The lower bound for two local programs: a bare ring each way, which can only be spun on. */
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "socket.h"
#include "tools/util.h"

#define MEMORY_RING_SIZE (512U << 10)
#define CACHE_LINE 64

struct memory_ring {
	_Alignas(CACHE_LINE) atomic_uint head;
	_Alignas(CACHE_LINE) atomic_uint tail;
	_Alignas(CACHE_LINE) char data[MEMORY_RING_SIZE];
};

int memory_link_create(void)
{
	int fd = memfd_create("bench", 0);

	if (fd < 0 || ftruncate(fd, 2 * sizeof(struct memory_ring)))
		die("cannot make shared memory: %m");
	return fd;
}

static void memory_attach(struct bench_socket *end)
{
	if (!end->state)
		end->state = mmap(NULL, 2 * sizeof(struct memory_ring), PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_POPULATE, end->link, 0);
	if (end->state == MAP_FAILED)
		die("cannot map shared memory: %m");
}

/* How much of @length can be copied at @position in one piece, with @available there. */
static size_t memory_run(unsigned int position, size_t available, size_t length)
{
	size_t to_end = MEMORY_RING_SIZE - position % MEMORY_RING_SIZE;

	if (length > available)
		length = available;
	return length < to_end ? length : to_end;
}

/* No time-out: if the reader dies, the coordinator exits, which kills this process. */
static void memory_queue(struct bench_socket *end, const void *data, size_t length)
{
	struct memory_ring *ring = (struct memory_ring *)end->state + end->is_server;
	unsigned int head = atomic_load_explicit(&ring->head, memory_order_relaxed);

	for (size_t done = 0, run; done < length; done += run) {
		unsigned int tail = atomic_load_explicit(&ring->tail, memory_order_acquire);

		run = memory_run(head, MEMORY_RING_SIZE - (head - tail), length - done);
		memcpy(ring->data + head % MEMORY_RING_SIZE, (const char *)data + done, run);
		head += run;
		atomic_store_explicit(&ring->head, head, memory_order_release);
	}
}

static void memory_flush(struct bench_socket *end)
{
	(void)end;
}

static ssize_t memory_receive(struct bench_socket *end, void *buffer, size_t length)
{
	struct memory_ring *ring = (struct memory_ring *)end->state + !end->is_server;
	unsigned int tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
	unsigned int head = atomic_load_explicit(&ring->head, memory_order_acquire);
	size_t run = memory_run(tail, head - tail, length);

	if (!run)
		return -1;
	memcpy(buffer, ring->data + tail % MEMORY_RING_SIZE, run);
	atomic_store_explicit(&ring->tail, tail + run, memory_order_release);
	return (ssize_t)run;
}

const struct bench_io bench_memory = {
	.attach = memory_attach,
	.queue = memory_queue,
	.flush = memory_flush,
	.receive = memory_receive,
};
