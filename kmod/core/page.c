// SPDX-License-Identifier: GPL-2.0
/* The mappings of one page. They are charged as slots are. */
#include "core/page.h"
#include "core/slot.h"

static void ss_page_free(struct work_struct *work)
{
	struct ss_page *page = container_of(work, struct ss_page, free_work);

	if (page->shared && page->type->release)
		page->type->release(page);
	free_page((unsigned long)page->shared);
	ss_quota_uncharge(&page->quota);
	kfree(page);
}

static void ss_page_free_later(struct kref *ref)
{
	struct ss_page *page = container_of(ref, struct ss_page, ref);

	if (page->type->unmapped)
		page->type->unmapped(page);
	queue_work(ss_workqueue, &page->free_work);
}

void ss_page_put(struct ss_page *page)
{
	kref_put(&page->ref, ss_page_free_later);
}

static void ss_page_vm_open(struct vm_area_struct *vma)
{
	kref_get(&((struct ss_page *)vma->vm_private_data)->ref);
}

static void ss_page_vm_close(struct vm_area_struct *vma)
{
	ss_page_put(vma->vm_private_data);
}

static const struct vm_operations_struct ss_page_vm_ops = {
	.open = ss_page_vm_open,
	.close = ss_page_vm_close,
};

int ss_page_mmap(struct vm_area_struct *vma, const struct ss_page_type *type)
{
	struct ss_page *page;
	int err;

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED))
		return -EINVAL;
	page = kzalloc(type->size, SS_GFP_SPARE);
	if (!page)
		return -ENOMEM;
	err = ss_quota_charge(&page->quota, PAGE_SIZE);
	if (err) {
		kfree(page);
		return err;
	}
	kref_init(&page->ref);
	page->type = type;
	INIT_WORK(&page->free_work, ss_page_free);
	if (type->init)
		type->init(page);

	page->shared = (void *)get_zeroed_page(SS_GFP_SPARE);
	vm_flags_set(vma, VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP | VM_MIXEDMAP);
	err = page->shared ? vm_insert_page(vma, vma->vm_start, virt_to_page(page->shared)) :
			     -ENOMEM;
	if (err) {
		ss_page_put(page);
		return err;
	}
	vma->vm_private_data = page;
	vma->vm_ops = &ss_page_vm_ops;
	return 0;
}

/* The caller's page of that type at @address, or NULL. */
struct ss_page *ss_page_get(u64 address, const struct ss_page_type *type)
{
	struct vm_area_struct *vma;
	struct ss_page *page = NULL;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &ss_page_vm_ops && vma->vm_start == address)
		page = vma->vm_private_data;
	if (page && page->type == type)
		kref_get(&page->ref);
	else
		page = NULL;
	mmap_read_unlock(current->mm);
	return page;
}
