/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_QUOTA_H
#define SS_QUOTA_H

#include <linux/types.h>

struct ss_account;

/* One slot's charge against the process and the user that made it. */
struct ss_quota {
	struct ss_account *process;
	struct ss_account *user;
	size_t bytes;
};

int ss_quota_charge(struct ss_quota *quota, size_t bytes);
void ss_quota_uncharge(struct ss_quota *quota);

#endif
