/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The name and meaning of each enum splitstack_detour. Define
 * SPLITSTACK_DETOUR(SUFFIX, name, meaning) and include this file. The names are
 * values in JSON, so they never change.
 */
SPLITSTACK_DETOUR(NONE, "none", "it takes the direct path")
SPLITSTACK_DETOUR(UNTRIED, "untried", "no packet has gone that way yet")
SPLITSTACK_DETOUR(SETTING, "setting", "the program's settings turn the direct path off")
SPLITSTACK_DETOUR(NETFILTER, "netfilter", "firewall rules or connection tracking are loaded")
SPLITSTACK_DETOUR(CGROUP, "cgroup", "a cgroup program sees its packets")
SPLITSTACK_DETOUR(IPSEC, "ipsec", "an IPsec policy is loaded")
SPLITSTACK_DETOUR(READER, "reader", "a packet socket for IP, or a raw socket, is owed its packets")
SPLITSTACK_DETOUR(ROUTE, "route", "the route is new, or has a tunnel or a VRF")
SPLITSTACK_DETOUR(NEIGHBOUR, "neighbour", "the next hop's address is being looked up")
SPLITSTACK_DETOUR(DEVICE, "device",
		  "the device is under a bridge, bond or other device, or has a later ingress hook")
SPLITSTACK_DETOUR(SOCKET, "socket",
		  "the UDP socket has a filter, shares its port, or is unconnected IPv6")
SPLITSTACK_DETOUR(PACKET, "packet",
		  "the last packet was unusual, or arrived while the socket was locked")
