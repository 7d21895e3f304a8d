// SPDX-License-Identifier: MIT
#include <string.h>

#include "ring/udp.h"

socklen_t udp_name_sender(const struct splitstack_datagram *record, int family, union sender *from)
{
	if (family == AF_INET) {
		from->in = (struct sockaddr_in) {
			.sin_family = AF_INET,
			.sin_port = record->port,
			.sin_addr.s_addr = record->saddr[3],
		};
		return sizeof(from->in);
	}
	from->in6 = (struct sockaddr_in6) {
		.sin6_family = AF_INET6,
		.sin6_port = record->port,
		.sin6_scope_id = record->scope_id,
	};
	memcpy(&from->in6.sin6_addr, record->saddr, sizeof(record->saddr));
	return sizeof(from->in6);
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
		datagram->from_len = udp_name_sender(record, family, &datagram->from);
	return RING_READY;
}

bool udp_commit_read(const struct slot *slot, const struct datagram *datagram)
{
	return ring_commit(&slot->control->rx.consumed, &datagram->span,
			   udp_record_size(datagram->span.len));
}
