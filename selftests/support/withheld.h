/* SPDX-License-Identifier: GPL-2.0 */
/* Pages whose faults wait, to stop a system call halfway. A failure ends the test. */
#ifndef SELFTESTS_WITHHELD_H
#define SELFTESTS_WITHHELD_H

#include <stddef.h>

/* Returns the descriptor that hears of each access to @pages. Closing it supplies zeroes. */
int pages_withhold(void *pages, size_t count);
/* Supplies one, which starts with @first. */
void page_supply(int faults, const void *page, int first);

#endif
