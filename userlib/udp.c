// SPDX-License-Identifier: MIT
#include <string.h>

#include "udp.h"

static void udp_name_sender(const struct splitstack_datagram *record, int family,
			    struct datagram *datagram)
{
	if (family == AF_INET) {
		datagram->from_len = sizeof(datagram->from.in);
		datagram->from.in = (struct sockaddr_in) {
			.sin_family = AF_INET,
			.sin_port = record->port,
			.sin_addr.s_addr = record->saddr[3],
		};
		return;
	}
	datagram->from_len = sizeof(datagram->from.in6);
	datagram->from.in6 = (struct sockaddr_in6) {
		.sin6_family = AF_INET6,
		.sin6_port = record->port,
		.sin6_scope_id = record->scope_id,
	};
	memcpy(&datagram->from.in6.sin6_addr, record->saddr, sizeof(record->saddr));
}

enum outcome udp_peek(const struct slot *slot, int family, struct datagram *datagram)
{
	enum outcome outcome = ring_peek(slot, &datagram->span);
	const struct splitstack_datagram *record;

	if (outcome != RING_READY)
		return outcome;
	record = (const struct splitstack_datagram *)datagram->span.data;
	datagram->span.data += sizeof(*record);
	datagram->span.len = record->len;
	if (family != AF_UNSPEC)
		udp_name_sender(record, family, datagram);
	return RING_READY;
}

bool udp_commit_read(const struct slot *slot, const struct datagram *datagram)
{
	uint32_t size = sizeof(struct splitstack_datagram) + datagram->span.len;

	size = (size + SPLITSTACK_DATAGRAM_ALIGN - 1) & ~(SPLITSTACK_DATAGRAM_ALIGN - 1);
	return ring_commit(&slot->control->rx.consumed, &datagram->span, size);
}
