/* SPDX-License-Identifier: GPL-2.0 */
/* A slot in ordinary memory, and the module's part in the commit protocol. */
#ifndef SELFTESTS_UNIT_SLOT_H
#define SELFTESTS_UNIT_SLOT_H

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "userlib/ring/ring.h"

#define RING_SIZE	(1U << 16)

/* Mapped twice, between pages that fault. */
static inline struct ring fake_ring(void)
{
	char *area = mmap(NULL, 4 * RING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("ring", 0);

	if (area == MAP_FAILED || ftruncate(fd, RING_SIZE))
		err(1, "make a ring");
	for (int i = 1; i <= 2; i++)
		if (mmap(area + i * RING_SIZE, RING_SIZE, PROT_READ | PROT_WRITE,
			 MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
			err(1, "map a ring");
	close(fd);
	return (struct ring) { area + RING_SIZE, RING_SIZE };
}

/* A new generation, with every position at @start. */
static inline void fake_migrate(struct slot *slot, uint32_t start)
{
	__u64 word = (__u64)(++slot->generation) << SPLITSTACK_GENERATION_SHIFT | start;

	*slot->control = (struct splitstack_control) {
		.busy = 1,
		.tx = { .produced = word, .acked = start, .sent = start, .small = start },
		.rx = { .consumed = word, .produced = start, .acked = start },
	};
}

static inline void fake_recall(const struct slot *slot)
{
	slot->control->tx.produced |= SPLITSTACK_GONE;
	slot->control->rx.consumed |= SPLITSTACK_GONE;
}

static inline struct slot fake_slot(uint32_t start)
{
	static struct splitstack_control control;
	struct slot slot = { .control = &control, .tx = fake_ring(), .rx = fake_ring() };

	fake_migrate(&slot, start);
	return slot;
}

#endif
