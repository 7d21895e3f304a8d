/* SPDX-License-Identifier: MIT */
/* A list of ports and addresses, as in "80,8000-8099,192.0.2.0/24,[::1]:53". */
#ifndef USERLIB_POLICY_SELECTION_H
#define USERLIB_POLICY_SELECTION_H

#include <netinet/in.h>

#include "base/compiler.h"

#define SELECTION_RULES	32

struct endpoint {
	struct in6_addr address;	/* IPv4 addresses are v4-mapped */
	uint16_t port;			/* in host order; 0 if there is no such end */
};

struct selection_rule {
	struct in6_addr address;
	uint32_t prefix;
	uint32_t first_port;
	uint32_t last_port;
};

struct selection {
	size_t count;
	struct selection_rule rules[SELECTION_RULES];
};

/* Each returns false, and changes nothing, if it cannot take all of @text. */
bool selection_parse(const char *text, struct selection *selection);
bool selection_parse_number(const char *text, uint32_t most, uint32_t *number);

/* Does a rule match either end? */
bool selection_has(const struct selection *selection, const struct endpoint *local,
		   const struct endpoint *peer);

/* The same for a socket. It may change errno. */
bool selection_has_socket(const struct selection *selection, int fd);

#endif
