// SPDX-License-Identifier: MIT
/* Mapping slots, and keeping spare ones. A slot is a session's control block and rings. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/sysctl.h"
#include "session/device.h"
#include "session/slot.h"

#define MAP_COUNT_USUAL	65530

static uint32_t slot_mappings_max;

void slot_init(void)
{
	slot_mappings_max = sysctl_read("/proc/sys/vm/max_map_count", MAP_COUNT_USUAL) /
			    ADDRESS_SHARE;
}

/* Whether the program can spare one more mapping, of @length. */
static bool slot_may_map(struct process *process, size_t length)
{
	struct rlimit64 limit;

	return process->mappings < slot_mappings_max &&
	       !getrlimit64(RLIMIT_AS, &limit) &&
	       process->mapped + length <= limit.rlim_cur / ADDRESS_SHARE;
}

static void slot_count_mapping(struct process *process, int count, size_t length)
{
	process->mappings += count;
	process->mapped += count * length;
}

static void slot_unmap(struct process *process, void *base, size_t length)
{
	munmap(base, length);
	slot_count_mapping(process, -1, length);
}

static void slot_remove_spare(struct process *process, int index)
{
	process->spares--;
	memmove(&process->spare[index], &process->spare[index + 1],
		(process->spares - index) * sizeof(struct slot));
}

static void slot_drop_spare(struct process *process, int index)
{
	slot_unmap(process, process->spare[index].base, process->spare[index].length);
	slot_remove_spare(process, index);
}

bool slot_take_spare(struct process *process, const struct splitstack_layout *wanted,
		     struct slot *slot)
{
	for (int i = process->spares - 1; i >= 0; i--) {
		uint32_t busy = load_acquire(&process->spare[i].control->busy);

		*slot = process->spare[i];
		if (busy == SPLITSTACK_SLOT_EMPTIED) {
			slot_drop_spare(process, i);
		} else if (!busy && slot->tx.size == wanted->tx_size &&
			   slot->rx.size == wanted->rx_size && slot->optional == !!wanted->flags) {
			slot_remove_spare(process, i);
			return true;
		}
	}
	return false;
}

int slot_create(struct process *process, int fd, struct splitstack_layout *layout,
		struct slot *slot)
{
	void *base = NULL;
	int err;

	err = device_ioctl(fd, SPLITSTACK_IOC_LAYOUT, layout);
	if (err)
		return err;
	if (layout->flags && !slot_may_map(process, layout->length))
		return -ENOMEM;
	err = device_map(fd, layout->length, layout->mmap_offset, &base);
	if (err)
		return err;
	slot_count_mapping(process, 1, layout->length);
	*slot = (struct slot) {
		.control = (struct splitstack_control *)((char *)base + layout->control_offset),
		.tx = { (char *)base + layout->tx_offset, layout->tx_size },
		.rx = { (char *)base + layout->rx_offset, layout->rx_size },
		.optional = layout->flags,
		.base = base,
		.length = layout->length,
	};
	return 0;
}

/*
 * Agrees to a shortcut for the slot's session, and takes the view if the peer has too.
 * True if it has agreed, or if only its small rings are in the way.
 */
bool slot_join(struct process *process, struct slot *slot, int fd, uint64_t cookie,
	       uint32_t *pairing)
{
	struct splitstack_join request = { .fd = fd, .cookie = cookie };
	char *base;
	int err;

	*pairing = SPLITSTACK_PAIRING_LIMIT;
	if (!slot->exposed && !slot_may_map(process, 0))
		return false;
	err = device_ioctl(fd, SPLITSTACK_IOC_JOIN, &request);
	*pairing = request.pairing;
	slot->exposed |= err != -EAGAIN && !slot->serves;
	if (err)
		return slot->exposed || err == -ENOSPC;
	slot_count_mapping(process, 1, request.length);
	base = (char *)(uintptr_t)request.address;
	slot->peer = (struct view) {
		.control = (struct splitstack_control *)(base + request.control_offset),
		.tx = { base + request.tx_offset, request.tx_size },
		.generation = request.generation,
		.base = base,
		.length = request.length,
	};
	return true;
}

static size_t slot_spare_bytes(const struct process *process)
{
	size_t bytes = 0;

	for (int i = 0; i < process->spares; i++)
		bytes += process->spare[i].tx.size + process->spare[i].rx.size;
	return bytes;
}

static bool slot_abandon(const struct slot *slot)
{
	__u64 *loans = &slot->control->rx.loans, word = load_acquire(loans);

	while (slot_loans(word))
		if (__atomic_compare_exchange_n(loans, &word, word | SLOT_ABANDONED, true,
						__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
			return true;
	return false;
}

/* No call may be using the slot. The module may, as it holds its own reference. */
void slot_put(struct process *process, struct slot *slot)
{
	if (slot->peer.control)
		slot_unmap(process, slot->peer.base, slot->peer.length);
	slot->peer.control = NULL;
	slot->exposed = false;
	if (slot_abandon(slot)) {
		slot_count_mapping(process, -1, slot->length);
		return;
	}
	process->spare[process->spares++] = *slot;
	while (process->spares == SPARE_SLOTS || slot_spare_bytes(process) > SPARE_BYTES_MAX)
		slot_drop_spare(process, 0);
}
