/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_HANDLE_H
#define SS_HANDLE_H

#include <linux/mm_types.h>

int ss_handle_mmap(struct vm_area_struct *vma);
struct file *ss_handle_get(u64 address);

#endif
