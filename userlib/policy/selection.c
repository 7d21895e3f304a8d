// SPDX-License-Identifier: MIT
/* Names are not resolved: that would allocate and open sockets before the program starts. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/libc.h"
#include "policy/selection.h"

#define DIGITS		"0123456789"
#define SEPARATORS	", \t\r\n"
#define RULE_LENGTH_MAX	(INET6_ADDRSTRLEN + sizeof("[]/128:65535-65535"))
#define IPV4_BITS	32
#define IPV6_BITS	128

bool selection_parse_number(const char *text, uint32_t most, uint32_t *number)
{
	unsigned long long value = libc_strtoull(text, NULL, 10);

	if (!*text || text[strspn(text, DIGITS)] || value > most)
		return false;
	*number = value;
	return true;
}

static bool selection_parse_ports(char *text, struct selection_rule *rule)
{
	const char *first = strsep(&text, "-");

	return selection_parse_number(first, UINT16_MAX, &rule->first_port) &&
	       selection_parse_number(text ?: first, UINT16_MAX, &rule->last_port) &&
	       rule->first_port && rule->first_port <= rule->last_port;
}

static struct in6_addr selection_map(struct in_addr address)
{
	return (struct in6_addr) { .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

static bool selection_parse_network(char *text, struct selection_rule *rule)
{
	char *address = strsep(&text, "/");
	uint32_t most = IPV6_BITS, bits;
	size_t length = strlen(address);
	struct in_addr v4;

	if (length && address[0] == '[' && address[length - 1] == ']') {
		address[length - 1] = '\0';
		address++;
	}
	if (inet_pton(AF_INET, address, &v4)) {
		rule->address = selection_map(v4);
		most = IPV4_BITS;
	} else if (!inet_pton(AF_INET6, address, &rule->address)) {
		return false;
	}
	bits = most;
	if (text && !selection_parse_number(text, most, &bits))
		return false;
	rule->prefix = IPV6_BITS - most + bits;
	return true;
}

static bool selection_parse_rule(char *text, struct selection_rule *rule)
{
	/* An IPv6 address needs brackets before a port, so it is followed by one colon at most. */
	char *colon = strchr(strchr(text, ']') ?: text, ':');

	*rule = (struct selection_rule) { .first_port = 1, .last_port = UINT16_MAX };
	if (!text[strspn(text, DIGITS "-")])
		return selection_parse_ports(text, rule);
	if (!colon || strchr(colon + 1, ':'))
		return selection_parse_network(text, rule);
	*colon = '\0';
	return selection_parse_ports(colon + 1, rule) &&
	       (!*text || !strcmp(text, "*") || selection_parse_network(text, rule));
}

bool selection_parse(const char *text, struct selection *selection)
{
	struct selection parsed = { .count = 0 };

	while (*(text += strspn(text, SEPARATORS))) {
		size_t length = strcspn(text, SEPARATORS);
		char rule[RULE_LENGTH_MAX] = "";

		if (length >= sizeof(rule) || parsed.count == SELECTION_RULES)
			return false;
		memcpy(rule, text, length);
		if (!selection_parse_rule(rule, &parsed.rules[parsed.count++]))
			return false;
		text += length;
	}
	if (parsed.count)
		*selection = parsed;
	return parsed.count;
}

static bool selection_rule_has(const struct selection_rule *rule, const struct endpoint *end)
{
	const uint8_t *ours = rule->address.s6_addr, *theirs = end->address.s6_addr;
	uint32_t bytes = rule->prefix / 8, bits = rule->prefix % 8;

	return end->port >= rule->first_port && end->port <= rule->last_port &&
	       !memcmp(ours, theirs, bytes) &&
	       (!bits || !((ours[bytes] ^ theirs[bytes]) >> (8 - bits)));
}

bool selection_has(const struct selection *selection, const struct endpoint *local,
		   const struct endpoint *peer)
{
	for (size_t i = 0; i < selection->count; i++)
		if (selection_rule_has(&selection->rules[i], local) ||
		    selection_rule_has(&selection->rules[i], peer))
			return true;
	return false;
}

static struct endpoint selection_end(int fd, __typeof__(getsockname) *get_name)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} name = { .v6 = {} };
	socklen_t length = sizeof(name);

	if (get_name(fd, &name.any, &length))
		return (struct endpoint) { .port = 0 };
	if (name.any.sa_family == AF_INET)
		return (struct endpoint) { selection_map(name.v4.sin_addr),
					   ntohs(name.v4.sin_port) };
	return (struct endpoint) { name.v6.sin6_addr, ntohs(name.v6.sin6_port) };
}

bool selection_has_socket(const struct selection *selection, int fd)
{
	struct endpoint local = selection_end(fd, getsockname);
	struct endpoint peer = selection_end(fd, getpeername);

	return selection_has(selection, &local, &peer);
}
