// SPDX-License-Identifier: MIT
/* Making a slot costs as much as dozens of calls, so a few are kept for reuse. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "device.h"
#include "slot.h"

#define SPARE_BYTES_MAX	(16U << 20)

static void slot_remove_spare(struct process *process, int index)
{
	process->spares--;
	memmove(&process->spare[index], &process->spare[index + 1],
		(process->spares - index) * sizeof(struct slot));
}

bool slot_take_spare(struct process *process, uint32_t tx_size, uint32_t rx_size,
		     struct slot *slot)
{
	for (int i = process->spares - 1; i >= 0; i--) {
		*slot = process->spare[i];
		if (slot->tx.size == tx_size && slot->rx.size == rx_size && !slot_is_busy(slot)) {
			slot_remove_spare(process, i);
			return true;
		}
	}
	return false;
}

int slot_create(uint32_t tx_size, uint32_t rx_size, struct slot *slot)
{
	struct splitstack_layout layout = { .tx_size = tx_size, .rx_size = rx_size };
	void *base = NULL;
	int err;

	err = device_ioctl(SPLITSTACK_IOC_LAYOUT, &layout);
	if (!err)
		err = device_map(layout.length, layout.mmap_offset, &base);
	if (err)
		return err;
	*slot = (struct slot) {
		.control = (struct splitstack_control *)((char *)base + layout.control_offset),
		.tx = { (char *)base + layout.tx_offset, tx_size },
		.rx = { (char *)base + layout.rx_offset, rx_size },
		.may_join = layout.features & SPLITSTACK_FEATURE_SHORTCUT,
		.base = base,
		.length = layout.length,
	};
	return 0;
}

/*
 * Agrees to a shortcut for the slot's session, and takes the view if the peer has too.
 * Returns how the pairing stands.
 */
uint32_t slot_join(struct slot *slot, int fd, uint64_t cookie)
{
	struct splitstack_join request = { .fd = fd, .cookie = cookie };
	int err = device_ioctl(SPLITSTACK_IOC_JOIN, &request);
	char *base = (char *)(uintptr_t)request.address;

	slot->exposed |= err != -EAGAIN;
	if (err)
		return request.pairing;
	slot->peer = (struct view) {
		.control = (struct splitstack_control *)(base + request.control_offset),
		.tx = { base + request.tx_offset, request.tx_size },
		.generation = request.generation,
		.base = base,
		.length = request.length,
	};
	return request.pairing;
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

/* No call is using it. The module may be: it keeps the memory for as long as it needs. */
void slot_put(struct process *process, struct slot *slot)
{
	if (slot->peer.control)
		munmap(slot->peer.base, slot->peer.length);
	slot->peer.control = NULL;
	slot->exposed = false;
	if (slot_abandon(slot))
		return;
	process->spare[process->spares++] = *slot;
	while (process->spares == SPARE_SLOTS || slot_spare_bytes(process) > SPARE_BYTES_MAX) {
		munmap(process->spare[0].base, process->spare[0].length);
		slot_remove_spare(process, 0);
	}
}
