/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_BENCH_MIRROR_H
#define TOOLS_BENCH_MIRROR_H

/*
 * What this host's packets pay for, beyond a bare stack: firewall rules, packet sockets and a
 * qdisc. A survey lists them, each new namespace gets a copy of those that can be copied, and the
 * report names the rest. Nothing in the caller's own namespace is changed.
 */
#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>

struct mirror;

struct mirror_part {
	struct mirror_part *next;
	char *name;
	char *failure;		/* why it is left out; NULL if it is copied */
	/* Copies it into the caller's namespace. Gives NULL, or why it could not. */
	char *(*copy)(const struct mirror *mirror, const struct mirror_part *part);
	const char *loader;	/* of rules */
	char *text;		/* the rules, or the kind of qdisc */
	struct {
		int type;
		uint16_t protocol;
		bool is_bound;
		struct sock_fprog filter;
	} socket;
};

struct mirror {
	struct mirror_part *parts;
	char *device;		/* that the benchmark's link stands for */
	struct if_nameindex *devices;
	uint32_t detours;	/* of the host, and not yet accounted for */
	bool ipv6;
	bool loopback;
	const char *refusal;	/* the option that asks for no copies, or NULL */
};

/* In the host's namespace, with the last three members set. */
void mirror_survey(struct mirror *mirror);

/* In a new namespace: before its BENCH_DEVICE is up, and after its link is. */
void mirror_name_device(const struct mirror *mirror);
void mirror_copy(struct mirror *mirror);

/* For the parts of the survey. It takes @name over. */
struct mirror_part *mirror_add(struct mirror *mirror, char *name);
void mirror_survey_rules(struct mirror *mirror);
void mirror_survey_sockets(struct mirror *mirror);

#endif
