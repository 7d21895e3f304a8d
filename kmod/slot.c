// SPDX-License-Identifier: GPL-2.0
/* Slots: mapping the device makes one, and it lasts until it is unmapped and idle. */
#include <linux/bitfield.h>
#include <linux/nsproxy.h>
#include <linux/vmalloc.h>

#include "compat.h"
#include "main.h"
#include "net.h"
#include "slot.h"

/* The page offset of a mapping gives the sizes of its rings, as powers of two. */
#define SS_PGOFF_TX	GENMASK(4, 0)
#define SS_PGOFF_RX	GENMASK(9, 5)

static bool ss_slot_size_is_valid(u32 size)
{
	return is_power_of_2(size) && size >= PAGE_SIZE && size <= SPLITSTACK_RING_MAX;
}

int ss_slot_layout(struct splitstack_layout *layout)
{
	if (!ss_slot_size_is_valid(layout->tx_size) || !ss_slot_size_is_valid(layout->rx_size))
		return -EINVAL;
	layout->mmap_offset = (FIELD_PREP(SS_PGOFF_TX, ilog2(layout->tx_size)) |
			       FIELD_PREP(SS_PGOFF_RX, ilog2(layout->rx_size))) << PAGE_SHIFT;
	layout->control_offset = 0;
	layout->tx_offset = PAGE_SIZE;
	layout->rx_offset = layout->tx_offset + 2 * layout->tx_size;
	layout->length = layout->rx_offset + 2 * layout->rx_size;
	return 0;
}

static void ss_slot_free(struct ss_slot *slot)
{
	unsigned long i;

	vunmap(slot->control);
	for (i = 0; i < slot->nr_pages; i++)
		put_page(slot->pages[i]);
	kvfree(slot->pages);
	ss_quota_uncharge(&slot->quota);
	kfree(slot);
}

static void ss_slot_free_work(struct work_struct *work)
{
	ss_slot_free(container_of(to_rcu_work(work), struct ss_slot, free_work));
}

static void ss_slot_free_later(struct kref *ref)
{
	queue_rcu_work(ss_workqueue, &container_of(ref, struct ss_slot, ref)->free_work);
}

static bool ss_slot_add_pages(struct ss_slot *slot, u32 size, bool twice)
{
	unsigned long first = slot->nr_pages, count = size >> PAGE_SHIFT, i;

	for (i = 0; i < count; i++) {
		struct page *page = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN |
					       __GFP_RETRY_MAYFAIL);

		if (!page)
			return false;
		slot->pages[slot->nr_pages++] = page;
		cond_resched();
	}
	for (i = 0; twice && i < count; i++) {
		get_page(slot->pages[first + i]);
		slot->pages[slot->nr_pages++] = slot->pages[first + i];
	}
	return true;
}

static struct ss_slot *ss_slot_create(const struct splitstack_layout *layout)
{
	struct ss_slot *slot = kzalloc(sizeof(*slot), GFP_KERNEL_ACCOUNT);
	int err;

	if (!slot)
		return ERR_PTR(-ENOMEM);
	err = ss_quota_charge(&slot->quota, PAGE_SIZE + layout->tx_size + layout->rx_size);
	if (err) {
		kfree(slot);
		return ERR_PTR(err);
	}

	slot->pages = kvmalloc_array(layout->length >> PAGE_SHIFT, sizeof(*slot->pages),
				     GFP_KERNEL_ACCOUNT);
	if (!slot->pages || !ss_slot_add_pages(slot, PAGE_SIZE, false) ||
	    !ss_slot_add_pages(slot, layout->tx_size, true) ||
	    !ss_slot_add_pages(slot, layout->rx_size, true))
		goto free_slot;
	slot->control = vmap(slot->pages, slot->nr_pages, VM_MAP, PAGE_KERNEL);
	if (!slot->control)
		goto free_slot;

	slot->tx.data = (void *)slot->control + layout->tx_offset;
	slot->tx.size = layout->tx_size;
	slot->rx.data = (void *)slot->control + layout->rx_offset;
	slot->rx.size = layout->rx_size;
	kref_init(&slot->ref);
	INIT_RCU_WORK(&slot->free_work, ss_slot_free_work);
	return slot;

free_slot:
	ss_slot_free(slot);
	return ERR_PTR(-ENOMEM);
}

static void ss_slot_vm_open(struct vm_area_struct *vma)
{
	struct ss_slot *slot = vma->vm_private_data;

	kref_get(&slot->ref);
}

static void ss_slot_vm_close(struct vm_area_struct *vma)
{
	struct ss_slot *slot = vma->vm_private_data;

	kref_put(&slot->ref, ss_slot_free_later);
}

static int ss_slot_vm_may_split(struct vm_area_struct *vma, unsigned long addr)
{
	return -EINVAL;
}

static const struct vm_operations_struct ss_slot_vm_ops = {
	.open = ss_slot_vm_open,
	.close = ss_slot_vm_close,
	.may_split = ss_slot_vm_may_split,
};

int ss_slot_mmap(struct vm_area_struct *vma)
{
	struct splitstack_layout layout = {
		.tx_size = 1U << FIELD_GET(SS_PGOFF_TX, vma->vm_pgoff),
		.rx_size = 1U << FIELD_GET(SS_PGOFF_RX, vma->vm_pgoff),
	};
	struct ss_slot *slot;
	unsigned long count;
	int err;

	if (ss_slot_layout(&layout) || vma->vm_pgoff != layout.mmap_offset >> PAGE_SHIFT ||
	    vma->vm_end - vma->vm_start != layout.length || !(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	slot = ss_slot_create(&layout);
	if (IS_ERR(slot)) {
		err = PTR_ERR(slot);
		ss_net_count_refusal(ss_net(current->nsproxy->net_ns), err == -EDQUOT ?
				     SPLITSTACK_REASON_LIMIT : SPLITSTACK_REASON_MEMORY);
		return err;
	}

	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP | VM_MIXEDMAP);
	count = slot->nr_pages;
	err = vm_insert_pages(vma, vma->vm_start, slot->pages, &count);
	if (err) {
		ss_slot_free(slot);
		return err;
	}
	vma->vm_private_data = slot;
	vma->vm_ops = &ss_slot_vm_ops;
	return 0;
}

/* Takes the caller's slot at @address for a session, until ss_slot_release(). */
struct ss_slot *ss_slot_claim(u64 address)
{
	struct ss_slot *slot = ERR_PTR(-EINVAL);
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &ss_slot_vm_ops && vma->vm_start == address) {
		slot = vma->vm_private_data;
		if (atomic_xchg(&slot->busy, 1)) {
			slot = ERR_PTR(-EBUSY);
		} else {
			refcount_set(&slot->users, 1);
			kref_get(&slot->ref);
		}
	}
	mmap_read_unlock(current->mm);
	return slot;
}

/* Starts a new generation at the rings' present positions. */
void ss_slot_open(struct ss_slot *slot)
{
	struct splitstack_control *control = slot->control;
	u64 generation;

	WRITE_ONCE(slot->generation, slot->generation % SPLITSTACK_GENERATION_MASK + 1);
	slot->rx_flags = 0;
	slot->rx_lent = 0;
	WRITE_ONCE(slot->polled, false);
	WRITE_ONCE(slot->lane_open, false);
	generation = (u64)slot->generation << SPLITSTACK_GENERATION_SHIFT;
	WRITE_ONCE(control->busy, 1);
	WRITE_ONCE(control->reason, SPLITSTACK_REASON_NONE);
	WRITE_ONCE(control->offer, 0);
	WRITE_ONCE(control->nearby, 0);
	WRITE_ONCE(control->tx.wake_below, 0);
	WRITE_ONCE(control->rx.produced, slot->rx.head);
	atomic64_set((atomic64_t *)&control->rx.taken, 0);
	atomic64_set((atomic64_t *)&control->rx.loans, 0);
	atomic64_set((atomic64_t *)&control->tx.produced, generation | slot->tx.head);
	atomic64_set((atomic64_t *)&control->rx.consumed, generation | slot->rx.tail);
}

/* From here on no commit of the program succeeds. */
void ss_slot_freeze(struct ss_slot *slot, enum splitstack_reason reason)
{
	struct splitstack_control *control = slot->control;

	WRITE_ONCE(control->reason, reason);
	ss_ring_freeze(&control->tx.produced);
	ss_ring_freeze(&control->rx.consumed);
}

void ss_slot_release(struct ss_slot *slot)
{
	if (!refcount_dec_and_test(&slot->users))
		return;
	/* The program's flag first: later, it might be the next session's. */
	smp_store_release(&slot->control->busy, 0);
	atomic_set_release(&slot->busy, 0);
	kref_put(&slot->ref, ss_slot_free_later);
}
