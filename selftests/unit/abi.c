// SPDX-License-Identifier: GPL-2.0
/* The ABI, spelled out. Once released, a line here never changes; new ones are added. */
#include <errno.h>

#include "userlib/libsplitstack.h"
#include "userlib/base/names.c"

#include "kselftest_harness.h"

struct pin {
	const char *name;
	unsigned long long now;
	unsigned long long released;
};

#define FIELD(type, name, at)	{ #type "." #name, offsetof(struct splitstack_##type, name), at }
#define CONSTANT(name, value)	{ #name, name, value }
#define REQUEST(name, value)	{ #name, SPLITSTACK_IOC_##name, value }

static const struct pin fields[] = {
	FIELD(tx, produced, 0),
	FIELD(tx, lent, 8),
	FIELD(tx, acked, 64),
	FIELD(tx, sent, 68),
	FIELD(tx, small, 72),
	FIELD(tx, limit, 76),
	FIELD(tx, mss, 80),
	FIELD(tx, flags, 84),
	FIELD(tx, bell, 88),
	FIELD(tx, buffer, 92),
	FIELD(tx, wake_below, 96),
	FIELD(rx, consumed, 0),
	FIELD(rx, loans, 8),
	FIELD(rx, taken, 16),
	FIELD(rx, promised, 24),
	FIELD(rx, produced, 64),
	FIELD(rx, flags, 68),
	FIELD(rx, acked, 72),
	FIELD(rx, edge, 76),
	FIELD(rx, window, 80),
	FIELD(rx, mss, 84),
	FIELD(rx, controls, 88),
	FIELD(rx, wake, 92),
	FIELD(control, busy, 0),
	FIELD(control, reason, 4),
	FIELD(control, offer, 8),
	FIELD(control, nearby, 12),
	FIELD(control, tx, 64),
	FIELD(control, rx, 192),
	FIELD(datagram, len, 0),
	FIELD(datagram, port, 4),
	FIELD(datagram, version, 6),
	FIELD(datagram, hops, 7),
	FIELD(datagram, flowinfo, 8),
	FIELD(datagram, ifindex, 12),
	FIELD(datagram, scope_id, 16),
	FIELD(datagram, drops, 20),
	FIELD(datagram, stamp, 24),
	FIELD(datagram, saddr, 32),
	FIELD(datagram, daddr, 48),
	FIELD(datagram, spec_dst, 64),
	FIELD(datagram, segment, 68),
	FIELD(layout, tx_size, 0),
	FIELD(layout, rx_size, 4),
	FIELD(layout, flags, 8),
	FIELD(layout, features, 16),
	FIELD(layout, mmap_offset, 24),
	FIELD(layout, length, 32),
	FIELD(layout, control_offset, 40),
	FIELD(layout, tx_offset, 48),
	FIELD(layout, rx_offset, 56),
	FIELD(migrate, fd, 0),
	FIELD(migrate, flags, 4),
	FIELD(migrate, slot, 8),
	FIELD(migrate, cookie, 16),
	FIELD(migrate, spin_us, 24),
	FIELD(migrate, reason, 28),
	FIELD(migrate, generation, 32),
	FIELD(migrate, queued, 36),
	FIELD(migrate, outboard_cpu, 40),
	FIELD(migrate, outboard_error, 44),
	FIELD(return, fd, 0),
	FIELD(return, flags, 4),
	FIELD(query, fd, 0),
	FIELD(query, flags, 4),
	FIELD(query, cookie, 8),
	FIELD(query, family, 16),
	FIELD(query, protocol, 18),
	FIELD(query, migrated, 20),
	FIELD(query, reason, 24),
	FIELD(query, migrations, 32),
	FIELD(query, recalls, 40),
	FIELD(query, tx_bytes, 48),
	FIELD(query, rx_bytes, 56),
	FIELD(stats, sessions, 0),
	FIELD(stats, migrations, 8),
	FIELD(stats, returns, 16),
	FIELD(stats, recalls, 24),
	FIELD(stats, refusals, 32),
	FIELD(stats, resizes, 40),
	FIELD(stats, tx_bytes, 48),
	FIELD(stats, rx_bytes, 56),
	FIELD(stats, tx_packets, 64),
	FIELD(stats, rx_packets, 72),
	FIELD(stats, resets, 80),
	FIELD(stats, drops, 88),
	FIELD(stats, tx_direct, 96),
	FIELD(stats, rx_direct, 104),
	FIELD(stats, recalled, 112),
	FIELD(stats, refused, 624),
	FIELD(stats, shortcuts, 1136),
	FIELD(stats, tx_shortcut, 1144),
	FIELD(stats, rx_shortcut, 1152),
	FIELD(choice, cookie, 0),
	FIELD(choice, pid, 8),
	FIELD(choice, flags, 12),
	FIELD(session, cookie, 0),
	FIELD(session, netns, 8),
	FIELD(session, pid, 16),
	FIELD(session, uid, 20),
	FIELD(session, family, 24),
	FIELD(session, protocol, 26),
	FIELD(session, sport, 28),
	FIELD(session, dport, 30),
	FIELD(session, saddr, 32),
	FIELD(session, daddr, 48),
	FIELD(session, migrated, 64),
	FIELD(session, reason, 68),
	FIELD(session, tx_detour, 72),
	FIELD(session, rx_detour, 76),
	FIELD(session, tx_size, 80),
	FIELD(session, rx_size, 84),
	FIELD(session, tx_queued, 88),
	FIELD(session, rx_queued, 92),
	FIELD(session, migrations, 96),
	FIELD(session, recalls, 104),
	FIELD(session, tx_bytes, 112),
	FIELD(session, rx_bytes, 120),
	FIELD(session, tx_total, 128),
	FIELD(session, rx_total, 136),
	FIELD(session, pairing, 144),
	FIELD(session, peer, 152),
	FIELD(session, shortcut_bytes, 160),
	FIELD(list, choice, 0),
	FIELD(list, sessions, 16),
	FIELD(list, size, 24),
	FIELD(list, capacity, 28),
	FIELD(list, count, 32),
	FIELD(list, total, 36),
	FIELD(recall, choice, 0),
	FIELD(recall, flags, 16),
	FIELD(recall, total, 20),
	FIELD(recall, recalled, 24),
	FIELD(host, flags, 0),
	FIELD(host, enabled, 4),
	FIELD(host, tx_detours, 8),
	FIELD(host, rx_detours, 12),
	FIELD(spin, fds, 0),
	FIELD(spin, count, 8),
	FIELD(spin, spin_us, 12),
	FIELD(spin, flags, 16),
	FIELD(wakeup, fd, 0),
	FIELD(wakeup, cookie, 4),
	FIELD(journal, head, 0),
	FIELD(journal, entries, 64),
	FIELD(attach, journal, 0),
	FIELD(attach, fd, 8),
	FIELD(attach, flags, 12),
	FIELD(tally, key, 0),
	FIELD(tally, sessions, 8),
	FIELD(tally, migrations, 16),
	FIELD(tally, recalls, 24),
	FIELD(tally, tx_bytes, 32),
	FIELD(tally, rx_bytes, 40),
	FIELD(tally, detours, 48),
	FIELD(tally, missed, 56),
	FIELD(enrol, key, 0),
	FIELD(enrol, fd, 8),
	FIELD(enrol, reason, 12),
	FIELD(ring, bells, 0),
	FIELD(ring, count, 8),
	FIELD(ring, flags, 12),
	FIELD(batch, armed, 0),
	FIELD(batch, late, 4),
	FIELD(batch, serial, 64),
	FIELD(batch, count, 68),
	FIELD(batch, bells, 72),
	FIELD(arm, batch, 0),
	FIELD(arm, flags, 8),
	FIELD(join, fd, 0),
	FIELD(join, flags, 4),
	FIELD(join, cookie, 8),
	FIELD(join, pairing, 16),
	FIELD(join, generation, 20),
	FIELD(join, tx_size, 24),
	FIELD(join, address, 32),
	FIELD(join, length, 40),
	FIELD(join, control_offset, 48),
	FIELD(join, tx_offset, 56),
	FIELD(word, address, 0),
	FIELD(word, value, 8),
	FIELD(watch, words, 0),
	FIELD(watch, count, 8),
	FIELD(watch, spin_us, 12),
	FIELD(watch, flags, 16),
	FIELD(call, handle, 0),
	FIELD(call, argument, 8),
	FIELD(call, request, 16),
	FIELD(call, flags, 20),
	FIELD(map, offset, 0),
	FIELD(map, length, 8),
	FIELD(map, address, 16),
	FIELD(info, migrated, 0),
	FIELD(info, reason, 4),
	FIELD(info, migrations, 8),
	FIELD(info, recalls, 16),
	FIELD(info, tx_bytes, 24),
	FIELD(info, rx_bytes, 32),
	FIELD(buffer, data, 0),
	FIELD(buffer, len, 8),
	FIELD(buffer, opaque, 16),
};

static const struct pin constants[] = {
	CONSTANT(SPLITSTACK_FEATURE_TCP, 0x1),
	CONSTANT(SPLITSTACK_FEATURE_UDP, 0x2),
	CONSTANT(SPLITSTACK_FEATURE_DIRECT, 0x4),
	CONSTANT(SPLITSTACK_FEATURE_ADMIN, 0x8),
	CONSTANT(SPLITSTACK_FEATURE_LOANS, 0x10),
	CONSTANT(SPLITSTACK_FEATURE_OUTBOARD, 0x20),
	CONSTANT(SPLITSTACK_FEATURE_ACK, 0x40),
	CONSTANT(SPLITSTACK_FEATURE_TALLY, 0x80),
	CONSTANT(SPLITSTACK_FEATURE_SPIN, 0x100),
	CONSTANT(SPLITSTACK_FEATURE_JOURNAL, 0x200),
	CONSTANT(SPLITSTACK_FEATURE_BATCH, 0x400),
	CONSTANT(SPLITSTACK_FEATURE_DATAGRAMS, 0x800),
	CONSTANT(SPLITSTACK_FEATURE_CONTROLS, 0x1000),
	CONSTANT(SPLITSTACK_FEATURE_CAPTURE, 0x2000),
	CONSTANT(SPLITSTACK_FEATURE_SHORTCUT, 0x4000),
	CONSTANT(SPLITSTACK_FEATURE_OPTIONAL, 0x8000),
	CONSTANT(SPLITSTACK_FEATURE_CALL, 0x10000),
	CONSTANT(SPLITSTACK_FEATURE_SERVE, 0x20000),
	CONSTANT(SPLITSTACK_FEATURE_HEADERS, 0x40000),
	CONSTANT(SPLITSTACK_LAYOUT_OPTIONAL, 0x1),
	CONSTANT(SPLITSTACK_SLOT_EMPTIED, 2),
	CONSTANT(SPLITSTACK_HANDLE_OFFSET, 0x60000000),
	CONSTANT(SPLITSTACK_SO_CALL, 0xe580),
	CONSTANT(SPLITSTACK_REASON_SLOTS, 0x40),
	CONSTANT(SPLITSTACK_GONE, 0x8000000000000000),
	CONSTANT(SPLITSTACK_GENERATION_SHIFT, 0x20),
	CONSTANT(SPLITSTACK_GENERATION_MASK, 0x7fffffff),
	CONSTANT(SPLITSTACK_RING_MIN, 0x1000),
	CONSTANT(SPLITSTACK_TX_NODELAY, 0x1),
	CONSTANT(SPLITSTACK_TX_CORK, 0x2),
	CONSTANT(SPLITSTACK_TX_POLLED, 0x4),
	CONSTANT(SPLITSTACK_TX_LANE, 0x8),
	CONSTANT(SPLITSTACK_RX_ASK, 0x1),
	CONSTANT(SPLITSTACK_RX_GROW, 0x2),
	CONSTANT(SPLITSTACK_RX_INTERACTIVE, 0x4),
	CONSTANT(SPLITSTACK_RX_QUEUED, 0x8),
	CONSTANT(SPLITSTACK_CMSG_TIMESTAMP, 0x1),
	CONSTANT(SPLITSTACK_CMSG_TIMESTAMPNS, 0x2),
	CONSTANT(SPLITSTACK_CMSG_TIMESTAMPING, 0x4),
	CONSTANT(SPLITSTACK_CMSG_RXQ_OVFL, 0x8),
	CONSTANT(SPLITSTACK_CMSG_GRO, 0x10),
	CONSTANT(SPLITSTACK_CMSG_IPV6_PKTINFO, 0x20),
	CONSTANT(SPLITSTACK_CMSG_IP_PKTINFO, 0x40),
	CONSTANT(SPLITSTACK_CMSG_TIME64, 0x80),
	CONSTANT(SPLITSTACK_CMSG_IP_TTL, 0x100),
	CONSTANT(SPLITSTACK_CMSG_IP_TOS, 0x200),
	CONSTANT(SPLITSTACK_CMSG_IPV6_HOPLIMIT, 0x400),
	CONSTANT(SPLITSTACK_CMSG_IPV6_TCLASS, 0x800),
	CONSTANT(SPLITSTACK_LOANS_SHIFT, 0x20),
	CONSTANT(SPLITSTACK_LOANS_MASK, 0x7fffffff),
	CONSTANT(SPLITSTACK_DATAGRAM_ALIGN, 0x8),
	CONSTANT(MSG_SPLITSTACK_REST, 0x400000),
	CONSTANT(MSG_SPLITSTACK_ACK, 0x800000),
	CONSTANT(MSG_SPLITSTACK_DATAGRAMS, 0x1000000),
	CONSTANT(SPLITSTACK_SPIN_MAX, 0xf4240),
	CONSTANT(SPLITSTACK_MIGRATE_QUEUED, 0x1),
	CONSTANT(SPLITSTACK_MIGRATE_INDIRECT, 0x2),
	CONSTANT(SPLITSTACK_MIGRATE_ACK_NOW, 0x4),
	CONSTANT(SPLITSTACK_MIGRATE_ACK_LATE, 0x8),
	CONSTANT(SPLITSTACK_MIGRATE_OUTBOARD, 0x10),
	CONSTANT(SPLITSTACK_MIGRATE_SHORTCUT, 0x20),
	CONSTANT(SPLITSTACK_MIGRATE_CAPTURE, 0x400),
	CONSTANT(SPLITSTACK_MIGRATE_SERVE, 0x800),
	CONSTANT(SPLITSTACK_MIGRATE_HEADERS, 0x1000),
	CONSTANT(SPLITSTACK_OUTBOARD_SESSIONS, 0x40),
	CONSTANT(SPLITSTACK_RETURN_BULK, 0x1),
	CONSTANT(SPLITSTACK_CHOOSE_EVERYWHERE, 0x1),
	CONSTANT(SPLITSTACK_RECALL_KEEP, 0x1),
	CONSTANT(SPLITSTACK_HOST_ENABLE, 0x1),
	CONSTANT(SPLITSTACK_HOST_DISABLE, 0x2),
	CONSTANT(SPLITSTACK_SPIN_FDS, 0x400),
	CONSTANT(SPLITSTACK_JOURNAL_OFFSET, 0x40000000),
	CONSTANT(SPLITSTACK_JOURNAL_ENTRIES, 0x100),
	CONSTANT(SPLITSTACK_BATCH_OFFSET, 0x50000000),
	CONSTANT(SPLITSTACK_BATCH_BELLS, 0x40),
	CONSTANT(SPLITSTACK_BATCH_DELAY_US, 0x7d0),
	CONSTANT(SPLITSTACK_WATCH_WORDS, 0x40),
	CONSTANT(SPLITSTACK_OPTION_ACK, 0),
	CONSTANT(SPLITSTACK_OPTION_SPIN, 1),
	CONSTANT(SPLITSTACK_OPTION_TX_RING, 2),
	CONSTANT(SPLITSTACK_OPTION_RX_RING, 3),
	CONSTANT(SPLITSTACK_OPTION_OUTBOARD, 4),
	CONSTANT(SPLITSTACK_OPTION_SHORTCUT, 5),
	CONSTANT(SPLITSTACK_ACK_AUTO, 0),
	CONSTANT(SPLITSTACK_ACK_NOW, 1),
	CONSTANT(SPLITSTACK_ACK_LATE, 2),
	CONSTANT(sizeof(struct splitstack_buffer), 80),
	CONSTANT(sizeof(struct splitstack_datagram), 72),
	CONSTANT(SPLITSTACK_ERING, ERESTART),
};

static const struct pin requests[] = {
	REQUEST(LAYOUT, 0xc040e580),
	REQUEST(MIGRATE, 0xc030e581),
	REQUEST(RETURN, 0x4008e582),
	REQUEST(QUERY, 0xc040e583),
	REQUEST(STATS, 0x8470e584),
	REQUEST(LIST, 0xc028e585),
	REQUEST(RECALL, 0xc020e586),
	REQUEST(HOST, 0xc010e587),
	REQUEST(TALLY, 0x8238e588),
	REQUEST(ENROL, 0x4010e589),
	REQUEST(SPIN, 0x4018e590),
	REQUEST(ATTACH, 0x4010e591),
	REQUEST(RING, 0x4010e592),
	REQUEST(ARM, 0x4010e593),
	REQUEST(JOIN, 0xc040e594),
	REQUEST(WATCH, 0x4018e595),
	REQUEST(MAP, 0xc018e596),
};

static const char *const reason_names[] = {
	"none", "returned", "closed", "call", "option", "state", "queued", "caller", "shared",
	"ring", "segment", "loss", "congestion", "overdue", "window", "mtu", "transmit",
	"error", "bypass", "idle", "memory", "limit", "corrupt", "policy", "admin", "bulk",
	"shortcut", "protocol",
};

static const char *const detour_names[] = {
	"none", "untried", "setting", "netfilter", "cgroup", "ipsec", "reader", "route",
	"neighbour", "device", "socket", "packet",
};

static const char *const pairing_names[] = {
	"none", "paired", "pending", "setting", "peer", "path", "change", "netfilter", "device",
	"reader", "cgroup", "ipsec", "limit",
};

static void expect_pins(struct __test_metadata *_metadata, const struct pin *pins, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		EXPECT_EQ(pins[i].released, pins[i].now)
			TH_LOG("%s", pins[i].name);
	}
}

TEST(layouts)
{
	expect_pins(_metadata, fields, ARRAY_SIZE(fields));
}

TEST(values)
{
	expect_pins(_metadata, constants, ARRAY_SIZE(constants));
	EXPECT_STREQ("/dev/splitstack", SPLITSTACK_DEVICE);
}

/* A structure may grow, and its size is part of the number. */
TEST(ioctl_numbers)
{
	for (const struct pin *pin = requests; pin < requests + ARRAY_SIZE(requests); pin++) {
		EXPECT_EQ(pin->released & ~IOCSIZE_MASK, pin->now & ~IOCSIZE_MASK)
			TH_LOG("%s", pin->name);
		EXPECT_LE(_IOC_SIZE(pin->released), _IOC_SIZE(pin->now))
			TH_LOG("%s", pin->name);
	}
}

TEST(numbers_and_names)
{
	for (uint32_t i = 0; i < ARRAY_SIZE(reason_names); i++)
		EXPECT_STREQ(reason_names[i], reason_name(i)->key);
	for (uint32_t i = 0; i < ARRAY_SIZE(detour_names); i++)
		EXPECT_STREQ(detour_names[i], detour_name(i)->key);
	for (uint32_t i = 0; i < ARRAY_SIZE(pairing_names); i++)
		EXPECT_STREQ(pairing_names[i], pairing_name(i)->key);
	EXPECT_STREQ("unknown", reason_name(SPLITSTACK_REASON_COUNT)->key);
	EXPECT_STREQ("unknown", detour_name(SPLITSTACK_DETOUR_COUNT)->key);
}

TEST_HARNESS_MAIN
