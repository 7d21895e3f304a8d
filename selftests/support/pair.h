/* SPDX-License-Identifier: GPL-2.0 */
/* Connected pairs of sockets in throwaway namespaces. A failure to set up ends the test. */
#ifndef SELFTESTS_PAIR_H
#define SELFTESTS_PAIR_H

#include <stdbool.h>
#include <sys/socket.h>

#include "userlib/libsplitstack.h"

/*
 * Tests run with the default settings. One whose subject needs another says so at
 * file scope, as in REQUIRE_SETTING(SHORTCUT, 0).
 */
#define REQUIRE_SETTING(name, value)							\
	static __attribute__((constructor)) void require_##name(int argc, char **argv)	\
	{										\
		if (argc)								\
			setting_require("SPLITSTACK_" #name, #value, argv);		\
	}										\
	struct setting_takes_semicolon

void setting_require(const char *variable, const char *value, char **argv);

enum link {
	LINK_LOOPBACK,
	LINK_VETH,
};

/*
 * End 0 is 10.0.0.1 and fd00::1 on veth0, and end 1 is 10.0.0.2 and fd00::2 on
 * veth1. On loopback both ends are in one namespace.
 */
struct network {
	enum link link;
	int ns[2];
	int listeners[2][2];	/* the packet sockets of an ordinary host, by end */
};

/*
 * If $SPLITSTACK_TEST_CARDS is set, real cards take the place of veth, under its names. It is
 * a command, such as take_cards, that gives a namespace the device named in its last argument.
 */
bool network_has_cards(void);

/*
 * If $SPLITSTACK_TEST_FIREWALL names a ruleset, every network is of ordinary hosts: each
 * namespace has those rules, and a device with fq_codel and two daemons' packet sockets.
 */
bool network_is_ordinary(void);
/* There are none, or trust_established is on. Shortcuts and the inward direct path need this. */
bool network_may_skip_rules(void);

void network_create(struct network *net, enum link link);
void network_destroy(struct network *net);

/* Runs a shell command, without the library, in the namespace of @end. */
void network_run(const struct network *net, int end, const char *command);

/* Moves the calling thread into the namespace of @end, and leaves it there. */
void network_enter(const struct network *net, int end);

/* A new socket of @end, bound to its address and a free port. */
int network_socket(const struct network *net, int end, int family, int type);

/* fd[0] connects and fd[1] accepts; for UDP, each is connected to the other. */
void pair_create(const struct network *net, int family, int type, int fd[2]);

/*
 * Each CPU keeps up to 1 MiB of TCP's memory out of the total, which can leave that below
 * any limit. This holds it up with @bytes that are never read.
 */
void network_ballast(int bytes);

/* Migrates, waiting out a passing refusal. False, with a comment, if it will not. */
bool socket_migrate(int fd);

/* For a case that must not take a shortcut. One end is enough. */
void socket_keep_to_packets(int fd);

struct splitstack_info socket_info(int fd);

#endif
