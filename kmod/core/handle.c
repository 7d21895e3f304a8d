// SPDX-License-Identifier: GPL-2.0
/* A handle: an empty mapping that holds the open device, in place of a descriptor. */
#include "compat.h"
#include "core/handle.h"

static const struct vm_operations_struct ss_handle_vm_ops;

int ss_handle_mmap(struct vm_area_struct *vma)
{
	vm_flags_set(vma, VM_IO | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &ss_handle_vm_ops;
	return 0;
}

/* The device behind the caller's handle at @address, with a reference; or NULL. */
struct file *ss_handle_get(u64 address)
{
	struct vm_area_struct *vma;
	struct file *file = NULL;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &ss_handle_vm_ops)
		file = get_file(vma->vm_file);
	mmap_read_unlock(current->mm);
	return file;
}
