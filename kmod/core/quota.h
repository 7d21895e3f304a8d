/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_QUOTA_H
#define SS_QUOTA_H

#include <net/sock.h>

#include "tuning.h"

/* For what a program can do without: only memory that is free, in its cgroup too. */
#define SS_GFP_SPARE	(GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOMEMALLOC | __GFP_NOWARN)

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
bool ss_quota_socket_has_room(const struct sock *sk, size_t bytes);
void ss_quota_uncharge(struct ss_quota *quota);

#endif
