/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The name and meaning of each enum splitstack_pairing. Define
 * SPLITSTACK_PAIRING(SUFFIX, name, meaning) and include this file. The names are
 * values in JSON, so they never change.
 */
SPLITSTACK_PAIRING(NONE, "none", "it is not a migrated TCP session")
SPLITSTACK_PAIRING(PAIRED, "paired", "it shares memory with the other end")
SPLITSTACK_PAIRING(PENDING, "pending",
		   "the other end is on this host, and they will pair after more traffic")
SPLITSTACK_PAIRING(SETTING, "setting", "the program's settings turn the shortcut off")
SPLITSTACK_PAIRING(PEER, "peer", "the other end is remote, in the kernel, or has it turned off")
SPLITSTACK_PAIRING(PATH, "path", "the path is not loopback, veth, one bridge or one router")
SPLITSTACK_PAIRING(CHANGE, "change", "a route, a rule or a device changed, or probes were lost")
SPLITSTACK_PAIRING(NETFILTER, "netfilter", "firewall rules or connection tracking are loaded")
SPLITSTACK_PAIRING(DEVICE, "device", "a device has a qdisc, a tc filter, XDP or a firewall hook")
SPLITSTACK_PAIRING(READER, "reader", "a packet socket or raw socket could receive its packets")
SPLITSTACK_PAIRING(CGROUP, "cgroup", "a cgroup program sees the packets")
SPLITSTACK_PAIRING(IPSEC, "ipsec", "an IPsec policy is loaded")
SPLITSTACK_PAIRING(LIMIT, "limit", "too many paths, too little memory, or a TX ring over 8 MiB")
