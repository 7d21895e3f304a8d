/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_PAGE_H
#define SS_PAGE_H

#include <linux/kref.h>
#include <linux/mm_types.h>
#include <linux/workqueue.h>

#include "core/quota.h"

struct ss_page;

struct ss_page_type {
	u64 offset;		/* in the device */
	size_t size;		/* of the object, which starts with its struct ss_page */
	/* Any of these may be NULL. The last two may sleep. */
	void (*init)(struct ss_page *page);
	void (*unmapped)(struct ss_page *page);	/* at once, with the address space locked */
	void (*release)(struct ss_page *page);	/* later, with no lock held */
};

/* One page that is shared with a program, for as long as it is mapped. */
struct ss_page {
	void *shared;
	const struct ss_page_type *type;
	struct kref ref;
	struct ss_quota quota;
	struct work_struct free_work;
};

int ss_page_mmap(struct vm_area_struct *vma, const struct ss_page_type *type);
struct ss_page *ss_page_get(u64 address, const struct ss_page_type *type);
void ss_page_put(struct ss_page *page);

#endif
