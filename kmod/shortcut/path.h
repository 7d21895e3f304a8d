/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_PATH_H
#define SS_PATH_H

#include <linux/netdevice.h>

#include "uapi/splitstack.h"

/* What a packet shows of the way that it came. */
struct ss_last_hop {
	int ifindex;
	u8 source[ETH_ALEN];
	u16 hop_limit;
};

enum ss_path_step {
	SS_PATH_OWN,		/* the device that the socket sends by */
	SS_PATH_PEER,		/* its peer if it is a veth, and otherwise itself */
	SS_PATH_EDGE,		/* that one's bridge if it has one, and otherwise itself */
	SS_PATH_STEPS
};

/* What lies between two sockets. Shortcuts whose paths are equal have one verdict. */
struct ss_path {
	struct ss_path_side {
		struct net_device *devs[SS_PATH_STEPS];
		const void *cgroup;
	} sides[2];
	u32 stamp;		/* changes with routes, rules and devices */
	u32 ipv4;
};

/* All but ss_path_is_opaque() are under RCU. NONE means that nothing is in the way. */
enum splitstack_pairing ss_path_trace(struct ss_path *path, struct sock *sk, struct sock *peer,
				      const struct ss_last_hop *arrival);
enum splitstack_pairing ss_path_judge(const struct ss_path *path, struct sock *sk,
				      struct sock *peer);
bool ss_path_starts_well(struct sock *sk);
bool ss_path_is_reverse(const struct ss_path *a, const struct ss_path *b);
bool ss_path_is_opaque(const struct ss_path *path, const struct sock *sk);
void ss_path_hold(const struct ss_path *path);
void ss_path_put(const struct ss_path *path);

#endif
