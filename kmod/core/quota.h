/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_QUOTA_H
#define SS_QUOTA_H

#include <linux/types.h>

/* Optional slots may have one part in this many of whatever memory limits their program. */
#define SS_QUOTA_SHARE	10

enum ss_scope {
	SS_SCOPE_PROCESS,
	SS_SCOPE_USER,
	SS_SCOPE_HOST,		/* these two count only optional slots */
	SS_SCOPE_CGROUP,
	SS_SCOPES
};

struct ss_account;

/* One slot's charge against those who made it. All zeroes is no charge. */
struct ss_quota {
	struct ss_account *accounts[SS_SCOPES];
	size_t bytes;
};

int ss_quota_charge(struct ss_quota *quota, size_t bytes);
int ss_quota_charge_optional(struct ss_quota *quota, size_t bytes);
void ss_quota_uncharge(struct ss_quota *quota);

#endif
