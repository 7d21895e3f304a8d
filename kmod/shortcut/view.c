// SPDX-License-Identifier: GPL-2.0
/*
 * A view: another program's control block and TX ring, mapped to be read. It maps
 * bare page frames, which nothing can pin, so revoking it is final. A reader may be
 * in the middle of a copy then, and gets zeroes rather than a signal.
 */
#include <linux/anon_inodes.h>
#include <linux/mman.h>
#include <linux/module.h>

#include "shortcut/state.h"

struct ss_view {
	struct address_space mapping;	/* its own, so that it can be emptied alone */
	const struct ss_slot *slot;	/* until it has been mapped */
};

static vm_fault_t ss_view_fault(struct vm_fault *vmf)
{
	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(ZERO_PAGE(0)));
}

static const struct vm_operations_struct ss_view_vm_ops = {
	.fault = ss_view_fault,
};

static int ss_view_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct ss_view *view = file->private_data;
	const struct ss_slot *slot = xchg(&view->slot, NULL);
	unsigned long i;

	if (!slot)
		return -EPERM;
	vm_flags_set(vma, VM_PFNMAP | VM_IO | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &ss_view_vm_ops;
	for (i = 0; i < vma_pages(vma); i++)
		if (vmf_insert_pfn(vma, vma->vm_start + i * PAGE_SIZE,
				   page_to_pfn(ss_slot_page(slot, i))) != VM_FAULT_NOPAGE)
			return -ENOMEM;
	return 0;
}

static int ss_view_release(struct inode *inode, struct file *file)
{
	kfree(file->private_data);
	return 0;
}

static const struct file_operations ss_view_fops = {
	.owner = THIS_MODULE,
	.mmap = ss_view_mmap,
	.release = ss_view_release,
};

/* The file is not open for writing, so mprotect cannot make the mapping writable. */
static struct file *ss_view_create(const struct ss_slot *slot)
{
	struct ss_view *view = kzalloc(sizeof(*view), GFP_KERNEL_ACCOUNT);
	struct file *file;

	if (!view)
		return ERR_PTR(-ENOMEM);
	file = anon_inode_getfile("[splitstack-view]", &ss_view_fops, view, O_RDONLY);
	if (IS_ERR(file)) {
		kfree(view);
		return file;
	}
	address_space_init_once(&view->mapping);
	view->mapping.host = file_inode(file);
	view->mapping.a_ops = &empty_aops;
	view->slot = slot;
	file->f_mapping = &view->mapping;
	return file;
}

struct file *ss_view_map(const struct ss_slot *slot, struct splitstack_join *request)
{
	struct file *file = ss_view_create(slot);
	unsigned long address;

	if (IS_ERR(file))
		return file;
	request->generation = slot->generation;
	request->tx_size = slot->tx.size;
	request->control_offset = 0;
	request->tx_offset = PAGE_SIZE;
	request->length = request->tx_offset + 2 * slot->tx.size;
	address = vm_mmap(file, 0, request->length, PROT_READ, MAP_SHARED, 0);
	if (IS_ERR_VALUE(address)) {
		fput(file);
		return ERR_PTR(address);
	}
	request->address = address;
	return file;
}

void ss_view_revoke(struct file *view)
{
	unmap_mapping_range(view->f_mapping, 0, 0, true);
	fput(view);
}
