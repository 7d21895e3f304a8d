// SPDX-License-Identifier: GPL-2.0
/* Slots: mapping the device makes one, and it lasts until it is unmapped and idle. */
#include <linux/bitfield.h>
#include <linux/nsproxy.h>
#include <linux/vmalloc.h>

#include "core/net.h"
#include "core/slot.h"

/* The page offset of a mapping gives the sizes of its rings, as powers of two. */
#define SS_PGOFF_TX	GENMASK(4, 0)
#define SS_PGOFF_RX	GENMASK(9, 5)
#define SS_PGOFF_OPTIONAL	BIT(10)
/* Once mapped it has offsets from here on, past those of the device's other mappings. */
#define SS_PGOFF_OWN	BIT(30)

struct list_lru ss_optional_slots;
struct kmem_cache *ss_slot_cache __ro_after_init;

static bool ss_slot_size_is_valid(u32 size)
{
	return is_power_of_2(size) && size >= PAGE_SIZE && size <= SPLITSTACK_RING_MAX;
}

int ss_slot_layout(struct splitstack_layout *layout)
{
	if (!ss_slot_size_is_valid(layout->tx_size) || !ss_slot_size_is_valid(layout->rx_size))
		return -EINVAL;
	layout->mmap_offset = (FIELD_PREP(SS_PGOFF_TX, ilog2(layout->tx_size)) |
			       FIELD_PREP(SS_PGOFF_RX, ilog2(layout->rx_size)) |
			       (layout->flags ? SS_PGOFF_OPTIONAL : 0)) << PAGE_SHIFT;
	layout->control_offset = 0;
	layout->tx_offset = PAGE_SIZE;
	layout->rx_offset = layout->tx_offset + 2 * layout->tx_size;
	layout->length = layout->rx_offset + 2 * layout->rx_size;
	return 0;
}

static void ss_slot_free_rings(struct ss_slot *slot)
{
	if (slot->optional)
		list_lru_del_obj(&ss_optional_slots, &slot->lru);
	vunmap(slot->tx.data);
	slot->tx.data = NULL;
	slot->rx.data = NULL;
	while (slot->nr_pages)
		put_page(slot->pages[--slot->nr_pages]);
	kvfree(slot->pages);
	slot->pages = NULL;
	ss_quota_uncharge(&slot->quota);
}

static void ss_slot_free(struct ss_slot *slot)
{
	cancel_delayed_work_sync(&slot->unused_work);
	ss_slot_free_rings(slot);
	free_page((unsigned long)slot->control);
	if (slot->scratch)
		put_page(slot->scratch);
	kmem_cache_free(ss_slot_cache, slot);
}

static void ss_slot_free_work(struct work_struct *work)
{
	ss_slot_free(container_of(to_rcu_work(work), struct ss_slot, free_work));
}

static void ss_slot_free_later(struct kref *ref)
{
	queue_rcu_work(ss_workqueue, &container_of(ref, struct ss_slot, ref)->free_work);
}

void ss_slot_put(struct ss_slot *slot)
{
	kref_put(&slot->ref, ss_slot_free_later);
}

/* Its session has been frozen since, so no loan can begin. */
static bool ss_slot_is_lent(const struct ss_slot *slot)
{
	return READ_ONCE(slot->control->tx.lent) || ss_slot_loans(ss_slot_read_loans(slot));
}

/* Takes the rings of an optional slot that has no session. Waits for no program. */
bool ss_slot_empty(struct ss_slot *slot)
{
	bool empty;

	if (!mutex_trylock(&slot->lock))
		return false;
	empty = atomic_read_acquire(&slot->busy) != SS_SLOT_BUSY && slot->nr_pages &&
		!ss_slot_is_lent(slot);
	if (empty) {
		atomic_set(&slot->busy, SPLITSTACK_SLOT_EMPTIED);
		WRITE_ONCE(slot->control->busy, SPLITSTACK_SLOT_EMPTIED);
		if (slot->mappings)
			unmap_mapping_range(slot->mapping, (loff_t)(slot->pgoff + 1) << PAGE_SHIFT,
					    (loff_t)slot->nr_pages << PAGE_SHIFT, true);
		/* That misses a mapping which the kernel is still making. */
		empty = !folio_mapped(page_folio(slot->pages[0]));
	}
	if (empty)
		ss_slot_free_rings(slot);
	mutex_unlock(&slot->lock);
	return empty;
}

static void ss_slot_note_unused(struct ss_slot *slot)
{
	if (slot->optional)
		mod_delayed_work(ss_workqueue, &slot->unused_work, SS_SLOT_UNUSED_MAX);
}

static void ss_slot_unused_work(struct work_struct *work)
{
	struct ss_slot *slot = container_of(to_delayed_work(work), struct ss_slot, unused_work);

	if (!ss_slot_empty(slot) && atomic_read(&slot->busy) != SS_SLOT_BUSY &&
	    READ_ONCE(slot->nr_pages))
		ss_slot_note_unused(slot);
}

static bool ss_slot_add_ring(struct ss_slot *slot, u32 size, gfp_t gfp)
{
	unsigned long first = slot->nr_pages, count = size >> PAGE_SHIFT, i;

	for (i = 0; i < count; i++) {
		struct page *page = alloc_page(gfp | __GFP_ZERO);

		if (!page)
			return false;
		slot->pages[slot->nr_pages++] = page;
		cond_resched();
	}
	for (i = 0; i < count; i++) {
		get_page(slot->pages[first + i]);
		slot->pages[slot->nr_pages++] = slot->pages[first + i];
	}
	return true;
}

static int ss_slot_fill(struct ss_slot *slot, const struct splitstack_layout *layout, gfp_t gfp)
{
	size_t bytes = PAGE_SIZE + layout->tx_size + layout->rx_size;
	int err = slot->optional ? ss_quota_charge_optional(&slot->quota, bytes) :
				   ss_quota_charge(&slot->quota, bytes);

	if (err)
		return err;
	slot->control = (void *)get_zeroed_page(gfp);
	slot->pages = kvmalloc_array((layout->length >> PAGE_SHIFT) - 1, sizeof(*slot->pages), gfp);
	if (!slot->control || !slot->pages || !ss_slot_add_ring(slot, layout->tx_size, gfp) ||
	    !ss_slot_add_ring(slot, layout->rx_size, gfp))
		return -ENOMEM;
	slot->tx.data = vmap(slot->pages, slot->nr_pages, VM_MAP, PAGE_KERNEL);
	if (!slot->tx.data)
		return -ENOMEM;
	slot->tx.size = layout->tx_size;
	slot->rx.data = slot->tx.data + 2 * layout->tx_size;
	slot->rx.size = layout->rx_size;
	return 0;
}

/* An optional slot takes only memory that is free, and no slot has anything killed. */
static struct ss_slot *ss_slot_create(const struct splitstack_layout *layout)
{
	gfp_t gfp = layout->flags ? SS_GFP_SPARE :
				    GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct ss_slot *slot = kmem_cache_alloc_lru(ss_slot_cache, &ss_optional_slots, gfp);
	int err;

	if (!slot)
		return ERR_PTR(-ENOMEM);
	*slot = (struct ss_slot) { .optional = layout->flags };
	kref_init(&slot->ref);
	mutex_init(&slot->lock);
	INIT_LIST_HEAD(&slot->lru);
	INIT_LIST_HEAD(&slot->chunks.list);
	INIT_RCU_WORK(&slot->free_work, ss_slot_free_work);
	INIT_DELAYED_WORK(&slot->unused_work, ss_slot_unused_work);
	err = ss_slot_fill(slot, layout, gfp);
	if (!err)
		return slot;
	ss_slot_free(slot);
	return ERR_PTR(err);
}

static void ss_slot_vm_open(struct vm_area_struct *vma)
{
	struct ss_slot *slot = vma->vm_private_data;

	kref_get(&slot->ref);
	guard(mutex)(&slot->lock);
	slot->mappings++;
}

static void ss_slot_vm_close(struct vm_area_struct *vma)
{
	struct ss_slot *slot = vma->vm_private_data;

	mutex_lock(&slot->lock);
	slot->mappings--;
	mutex_unlock(&slot->lock);
	ss_slot_put(slot);
}

static int ss_slot_vm_may_split(struct vm_area_struct *vma, unsigned long addr)
{
	return -EINVAL;
}

/* A thread may be in the middle of a copy when the rings go. Its commit will fail. */
static vm_fault_t ss_slot_vm_fault(struct vm_fault *vmf)
{
	struct ss_slot *slot = vmf->vma->vm_private_data;
	unsigned long index = vmf->pgoff - slot->pgoff;
	struct page *page;
	int err;

	guard(mutex)(&slot->lock);
	if (index <= slot->nr_pages) {
		page = ss_slot_page(slot, index);
	} else {
		page = slot->scratch ?: alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
		slot->scratch = page;
	}
	err = page ? vm_insert_page(vmf->vma, vmf->address, page) : -ENOMEM;
	return !err || err == -EBUSY ? VM_FAULT_NOPAGE : vmf_error(err);
}

static const struct vm_operations_struct ss_slot_vm_ops = {
	.open = ss_slot_vm_open,
	.close = ss_slot_vm_close,
	.may_split = ss_slot_vm_may_split,
	.fault = ss_slot_vm_fault,
};

/*
 * The slot gets offsets of its own in the device, by which to unmap its rings. When the
 * numbers come round again, a slot that shares them only has to fault its pages back in.
 */
static int ss_slot_map(struct ss_slot *slot, struct vm_area_struct *vma)
{
	static atomic_t next;
	unsigned long count = slot->nr_pages;

	slot->pgoff = SS_PGOFF_OWN + (atomic_fetch_add(vma_pages(vma), &next) & (SS_PGOFF_OWN - 1));
	slot->mapping = vma->vm_file->f_mapping;
	slot->mappings = 1;
	vma->vm_pgoff = slot->pgoff;
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP | VM_MIXEDMAP);
	return vm_insert_page(vma, vma->vm_start, ss_slot_page(slot, 0)) ?:
	       vm_insert_pages(vma, vma->vm_start + PAGE_SIZE, slot->pages, &count);
}

/* Only the program can give addresses back, so the end of its allowance is kept for it. */
static bool ss_slot_crowds_addresses(struct vm_area_struct *vma)
{
	unsigned long limit = rlimit(RLIMIT_AS) >> PAGE_SHIFT;

	return vma->vm_mm->total_vm + vma_pages(vma) > limit - limit / SS_QUOTA_SHARE;
}

int ss_slot_mmap(struct vm_area_struct *vma)
{
	struct splitstack_layout layout = {
		.tx_size = 1U << FIELD_GET(SS_PGOFF_TX, vma->vm_pgoff),
		.rx_size = 1U << FIELD_GET(SS_PGOFF_RX, vma->vm_pgoff),
		.flags = vma->vm_pgoff & SS_PGOFF_OPTIONAL ? SPLITSTACK_LAYOUT_OPTIONAL : 0,
	};
	struct ss_slot *slot;
	int err;

	if (ss_slot_layout(&layout) || vma->vm_pgoff != layout.mmap_offset >> PAGE_SHIFT ||
	    vma->vm_end - vma->vm_start != layout.length || !(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	slot = layout.flags && ss_slot_crowds_addresses(vma) ? ERR_PTR(-ENOMEM) :
							       ss_slot_create(&layout);
	if (IS_ERR(slot)) {
		err = PTR_ERR(slot);
		ss_net_count_refusal(ss_net(current->nsproxy->net_ns), err == -EDQUOT ?
				     SPLITSTACK_REASON_LIMIT : SPLITSTACK_REASON_MEMORY);
		return err;
	}
	err = ss_slot_map(slot, vma);
	if (err) {
		ss_slot_free(slot);
		return err;
	}
	vma->vm_private_data = slot;
	vma->vm_ops = &ss_slot_vm_ops;
	if (slot->optional)
		list_lru_add_obj(&ss_optional_slots, &slot->lru);
	ss_slot_note_unused(slot);
	return 0;
}

static bool ss_slot_occupy(struct ss_slot *slot)
{
	guard(mutex)(&slot->lock);
	if (atomic_cmpxchg(&slot->busy, 0, SS_SLOT_BUSY))
		return false;
	WRITE_ONCE(slot->sk, NULL);
	WRITE_ONCE(slot->wanted_until, 0);
	refcount_set(&slot->users, 1);
	kref_get(&slot->ref);
	return true;
}

static struct ss_slot *ss_slot_create_bare(void)
{
	struct ss_slot *slot = kzalloc(sizeof(*slot) + sizeof(*slot->control), SS_GFP_SPARE);
	int err = slot ? ss_quota_charge(&slot->quota, 0) : -ENOMEM;

	if (err) {
		kfree(slot);
		return ERR_PTR(err);
	}
	slot->control = (void *)(slot + 1);
	refcount_set(&slot->users, 1);
	INIT_LIST_HEAD(&slot->chunks.list);
	return slot;
}

/* Takes the caller's slot at @address for a session, until ss_slot_release(). 0 is a bare one. */
struct ss_slot *ss_slot_claim(u64 address)
{
	struct ss_slot *slot = ERR_PTR(-EINVAL);
	struct vm_area_struct *vma;

	if (!address)
		return ss_slot_create_bare();
	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &ss_slot_vm_ops && vma->vm_start == address) {
		slot = vma->vm_private_data;
		if (!ss_slot_occupy(slot))
			slot = ERR_PTR(-EBUSY);
	}
	mmap_read_unlock(current->mm);
	return slot;
}

/* The same for a new one, which is optional, and the caller's to pay for. */
struct ss_slot *ss_slot_claim_private(void)
{
	struct splitstack_layout layout = {
		.tx_size = PAGE_ALIGN(SS_PRIVATE_RING_SIZE),
		.rx_size = PAGE_ALIGN(SS_PRIVATE_RING_SIZE),
		.flags = SPLITSTACK_LAYOUT_OPTIONAL,
	};
	struct ss_slot *slot;

	ss_slot_layout(&layout);
	slot = ss_slot_create(&layout);
	if (IS_ERR(slot))
		return slot;
	slot->is_private = true;
	ss_slot_occupy(slot);
	list_lru_add_obj(&ss_optional_slots, &slot->lru);
	ss_slot_put(slot);	/* it has no mapping to hold it */
	return slot;
}

/* @old is frozen, and no larger. */
void ss_slot_take_over(struct ss_slot *slot, struct ss_slot *old)
{
	ss_ring_move(&slot->tx, &old->tx);
	ss_ring_move(&slot->rx, &old->rx);
	ss_chunks_move(&slot->chunks, &old->chunks);
	slot->sent = old->sent;
}

/* Starts a new generation at the rings' present positions. */
void ss_slot_open(struct ss_slot *slot)
{
	struct splitstack_control *control = slot->control;
	u64 generation;

	WRITE_ONCE(slot->generation, slot->generation % SPLITSTACK_GENERATION_MASK + 1);
	slot->rx_flags = 0;
	slot->rx_lent = 0;
	WRITE_ONCE(slot->tx_flags, 0);
	slot->diverted = false;
	WRITE_ONCE(slot->tx_closed, ss_slot_is_bare(slot) || slot->chunks.count);
	generation = (u64)slot->generation << SPLITSTACK_GENERATION_SHIFT;
	WRITE_ONCE(control->busy, SS_SLOT_BUSY);
	WRITE_ONCE(control->reason, SPLITSTACK_REASON_NONE);
	WRITE_ONCE(control->offer, 0);
	WRITE_ONCE(control->nearby, 0);
	WRITE_ONCE(control->tx.wake_below, 0);
	WRITE_ONCE(control->rx.produced, slot->rx.head);
	atomic64_set((atomic64_t *)&control->rx.taken, 0);
	atomic64_set((atomic64_t *)&control->rx.loans, 0);
	atomic64_set((atomic64_t *)&control->tx.produced,
		     slot->tx_closed ? 0 : generation | slot->tx.head);
	atomic64_set((atomic64_t *)&control->rx.consumed, generation | slot->rx.tail);
}

/* No send of the program commits from here on. False if the commit word is corrupt. */
bool ss_slot_close_tx(struct ss_slot *slot)
{
	atomic64_fetch_andnot((u64)SPLITSTACK_GENERATION_MASK << SPLITSTACK_GENERATION_SHIFT,
			      (atomic64_t *)&slot->control->tx.produced);
	if (!ss_slot_read_produced(slot))
		return false;
	WRITE_ONCE(slot->tx_closed, true);
	return true;
}

/* It has no chunks left. A freeze may come at any time, and has the last word. */
void ss_slot_reopen_tx(struct ss_slot *slot)
{
	u64 open = (u64)slot->generation << SPLITSTACK_GENERATION_SHIFT | slot->tx.head;
	atomic64_t *word = (atomic64_t *)&slot->control->tx.produced;
	u64 closed = atomic64_read(word) & ~SPLITSTACK_GONE;

	if (atomic64_cmpxchg(word, closed, open) == closed)
		WRITE_ONCE(slot->tx_closed, false);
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
	if (ss_slot_is_bare(slot)) {
		ss_quota_uncharge(&slot->quota);
		kfree_rcu(slot, free_work.rcu);
		return;
	}
	/* The program's flag first: later, it might be the next session's. */
	smp_store_release(&slot->control->busy, 0);
	atomic_set_release(&slot->busy, 0);
	smp_mb(); /* as wake_up_var() requires */
	wake_up_var(&slot->busy);
	ss_slot_note_unused(slot);
	ss_slot_put(slot);
}
