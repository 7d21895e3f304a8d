// SPDX-License-Identifier: GPL-2.0
/*
 * Odd packets have the outcome that they have on a kernel socket. Each is sent
 * to a socket that stays in the kernel and to a migrated one, between ordinary
 * packets, and the two stories (replies, bytes read, errors) must be the same.
 */
#include <err.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stdarg.h>

#include "kselftest_harness.h"
#include "selftests/support/observe.h"
#include "selftests/support/packets_wire.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* A shortcut has no packets. */

#define SECONDS		600
#define ATTEMPTS	20
#define RANDOM_PACKETS	100
#define PEER_ISN	0xffffff80U	/* wraps within the story */
#define PEER_CLOCK	100000
#define PEER_WINDOW	20000
#define CHUNK		100
#define FAR		(1 << 30)
#define TH_ECE		0x40
#define TH_CWR		0x80

/* How a packet differs from the next one that is due. */
struct odd {
	const char *name;
	int len;		/* of the payload */
	enum wire_oddity wire;
	int seq;
	int ack;		/* from the first unacknowledged byte */
	int flip;		/* TCP's flags and reserved bits */
	int window;
	int clock;
	int echo;
	int urgent;
	int header;		/* added to the length that the header claims */
	int cut;		/* bytes that are left off the end */
	bool no_stamp;
	bool in_flight;		/* the socket has sent CHUNK bytes more */
	int options_len;
	uint8_t options[24];
};

#define OPTIONS(...) \
	.options = { __VA_ARGS__ }, .options_len = sizeof((uint8_t[]) { __VA_ARGS__ })

/* One socket's conversation with the wire. */
struct talk {
	struct wire *wire;
	bool stamps;
	int fd;
	uint16_t port;
	uint16_t peer_port;
	uint32_t isn;
	uint32_t tsval;		/* the socket's latest */
	uint32_t due;		/* positions in the streams */
	uint32_t acked;
	uint32_t read;
	char last[128];
	char story[2048];
};

static void __printf(2, 3) note(struct talk *talk, const char *format, ...)
{
	size_t used = strlen(talk->story);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(talk->story + used, sizeof(talk->story) - used, format, arguments);
	va_end(arguments);
}

static void fill(uint8_t *data, uint32_t position, size_t len)
{
	for (size_t i = 0; i < len; i++)
		data[i] = (position + i) % 251;
}

static uint8_t *put_word(uint8_t *at, uint32_t value)
{
	value = htonl(value);
	return mempcpy(at, &value, sizeof(value));
}

static uint32_t get_word(const uint8_t *at)
{
	return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}

static void send_segment(struct talk *talk, const struct odd *odd)
{
	uint32_t words[WIRE_PACKET_MAX / 4] = { 0 }, position = talk->due + odd->seq;
	struct tcphdr *th = (struct tcphdr *)words;
	uint8_t *start = (uint8_t *)th, *at = (uint8_t *)(th + 1);

	if (talk->stamps && !odd->no_stamp) {
		at = put_word(at, TCPOPT_TSTAMP_HDR);
		at = put_word(at, PEER_CLOCK + talk->due + odd->clock);
		at = put_word(at, talk->tsval + odd->echo);
	}
	at = mempcpy(at, odd->options, odd->options_len);
	th->source = htons(talk->peer_port);
	th->dest = htons(talk->port);
	th->seq = htonl(PEER_ISN + 1 + position);
	th->ack_seq = htonl(talk->isn + 1 + talk->acked + odd->ack);
	th->th_off = (at - start + odd->header) / 4;
	th->th_x2 = odd->flip >> 8;
	th->th_flags = TH_ACK ^ odd->flip;
	th->window = htons(PEER_WINDOW + odd->window);
	th->urg_ptr = htons(odd->urgent);
	fill(at, position, odd->len);
	wire_send(talk->wire, IPPROTO_TCP, th, at - start + odd->len - odd->cut, odd->wire);
}

static void send_datagram(struct talk *talk, const struct odd *odd)
{
	uint32_t words[WIRE_PACKET_MAX / 4];
	struct udphdr *udp = (struct udphdr *)words;

	udp->source = htons(talk->peer_port + odd->seq);
	udp->dest = htons(talk->port);
	udp->len = htons(sizeof(*udp) + odd->len + odd->header);
	fill((uint8_t *)(udp + 1), 0, odd->len);
	wire_send(talk->wire, IPPROTO_UDP, udp, sizeof(*udp) + odd->len - odd->cut, odd->wire);
}

static void describe_options(struct talk *talk, const struct tcphdr *th, FILE *text)
{
	const uint8_t *at = (const uint8_t *)(th + 1), *end = (const uint8_t *)th + th->doff * 4;

	for (; at < end && *at != TCPOPT_EOL; at += *at == TCPOPT_NOP ? 1 : at[1]) {
		if (*at == TCPOPT_TIMESTAMP) {
			talk->tsval = get_word(at + 2);
			fprintf(text, " echo %d", get_word(at + 6) - PEER_CLOCK);
		}
		for (int i = 2; *at == TCPOPT_SACK && i < at[1]; i += 4)
			fprintf(text, " sack %d", get_word(at + i) - PEER_ISN - 1);
	}
}

/* The window is left out, as a ring's differs from a buffer's. So is a repeated update of it. */
static void note_segment(struct talk *talk, const struct tcphdr *th, size_t len)
{
	char line[sizeof(talk->last)];
	FILE *text;

	if (ntohs(th->dest) != talk->peer_port)
		return;
	if (th->syn)
		talk->isn = ntohl(th->seq);
	text = fmemopen(line, sizeof(line), "w");
	fprintf(text, "flags %#x seq %d ack %d len %zu", th->th_flags,
		th->seq ? ntohl(th->seq) - talk->isn - 1 : 0,
		th->ack ? ntohl(th->ack_seq) - PEER_ISN - 1 : 0, len - th->doff * 4);
	describe_options(talk, th, text);
	fclose(text);
	if (strcmp(line, talk->last))
		note(talk, " [%s]", line);
	strcpy(talk->last, line);
}

static void note_replies(struct talk *talk)
{
	uint32_t words[WIRE_PACKET_MAX / 4];
	int protocol;
	size_t len;

	wire_mark(talk->wire);
	while ((len = wire_receive(talk->wire, &protocol, words))) {
		if (protocol == IPPROTO_TCP)
			note_segment(talk, (struct tcphdr *)words, len);
		else if (protocol == IPPROTO_UDP)
			note(talk, " [datagram of %zu]", len);
	}
}

static void note_reads(struct talk *talk, bool stream)
{
	uint8_t data[WIRE_PACKET_MAX], expected[WIRE_PACKET_MAX];
	ssize_t len;

	do {
		len = recv(talk->fd, data, sizeof(data), MSG_DONTWAIT);
		if (len < 0)
			return note(talk, " %s;", strerrorname_np(errno));
		fill(expected, stream ? talk->read : 0, len);
		note(talk, " read %zd", len);
		if (memcmp(data, expected, len))
			note(talk, " from %d", data[0]);
		talk->read += len;
	} while (len || !stream);
}

/* When a delayed acknowledgment leaves is no part of the story, so have it leave now. */
static void note_outcome(struct talk *talk)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);
	int on = 1;

	talk->last[0] = 0;
	note_replies(talk);
	if (setsockopt(talk->fd, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof(on)) ||
	    getsockopt(talk->fd, IPPROTO_TCP, TCP_INFO, &info, &len))
		err(1, "TCP options");
	note_replies(talk);
	note(talk, " state %d", info.tcpi_state);
	note_reads(talk, true);
}

static void socket_writes(struct talk *talk)
{
	static const char data[CHUNK];

	if (send(talk->fd, data, sizeof(data), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		note(talk, " send %s", strerrorname_np(errno));
	note_outcome(talk);
}

static void peer_writes(struct talk *talk, int len)
{
	send_segment(talk, &(struct odd) { .len = len });
	talk->due += len;
	note_outcome(talk);
}

static int talk_begin(struct talk *talk, int type)
{
	int fd = network_socket(&talk->wire->net, 0, talk->wire->family, type);
	struct sockaddr_in6 address;
	socklen_t len = sizeof(address);
	static uint16_t port = 1024;

	if (getsockname(fd, (struct sockaddr *)&address, &len))
		err(1, "getsockname");
	talk->port = ntohs(address.sin6_port);
	talk->peer_port = port++;
	return fd;
}

static void talk_place(struct talk *talk, bool migrate)
{
	if (migrate ? !socket_migrate(talk->fd) : splitstack_return(talk->fd))
		errx(1, "cannot place the session");
}

static void talk_connect(struct talk *talk)
{
	static const struct odd syn = {
		.seq = -1, .flip = TH_SYN | TH_ACK | TH_ECE | TH_CWR,
		OPTIONS(TCPOPT_MAXSEG, 4, 5, 0, TCPOPT_SACK_PERMITTED, 2, 1, 1,
			TCPOPT_WINDOW, 3, 2, 1),
	};
	int listener = talk_begin(talk, SOCK_STREAM), on = 1;

	if (setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) || listen(listener, 1))
		err(1, "listen");
	send_segment(talk, &syn);
	note_replies(talk);
	send_segment(talk, &(struct odd) { 0 });
	talk->fd = accept(listener, NULL, NULL);
	if (talk->fd < 0)
		err(1, "accept");
	close(listener);
	talk->story[0] = 0;
}

/* These return whether the session was migrated when the odd packet came. */
static bool tell_tcp(struct talk *talk, const struct odd *odd, bool migrate)
{
	struct linger reset = { .l_onoff = 1 };
	bool migrated;

	talk_connect(talk);
	talk_place(talk, migrate);
	socket_writes(talk);
	talk->acked += CHUNK;
	peer_writes(talk, CHUNK);
	if (odd->in_flight)
		socket_writes(talk);

	note(talk, "\n#   odd:");
	migrated = socket_info(talk->fd).migrated;
	send_segment(talk, odd);
	note_outcome(talk);

	note(talk, "\n#   then:");
	talk->acked += odd->in_flight ? CHUNK : 0;
	peer_writes(talk, 3 * CHUNK);
	socket_writes(talk);
	setsockopt(talk->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	close(talk->fd);
	return migrated;
}

static bool tell_udp(struct talk *talk, const struct odd *odd, bool migrate)
{
	struct sockaddr_storage peer;
	bool migrated;

	talk->fd = talk_begin(talk, SOCK_DGRAM);
	if (connect(talk->fd, (struct sockaddr *)&peer,
		    wire_address(talk->wire, talk->peer_port, &peer)))
		err(1, "connect");
	talk_place(talk, migrate);
	send_datagram(talk, &(struct odd) { .len = 1 });
	send_datagram(talk, odd);
	send_datagram(talk, &(struct odd) { .len = 2 });
	note_replies(talk);
	note_reads(talk, false);
	migrated = socket_info(talk->fd).migrated;
	close(talk->fd);
	return migrated;
}

FIXTURE(packets) {
	struct wire wire;
	struct talk fresh;
};

FIXTURE_VARIANT(packets) {
	int family;
	bool stamps;
};

FIXTURE_VARIANT_ADD(packets, ipv4) { AF_INET, true };
FIXTURE_VARIANT_ADD(packets, ipv6) { AF_INET6, true };
FIXTURE_VARIANT_ADD(packets, no_timestamps) { AF_INET, false };

FIXTURE_SETUP(packets)
{
	wire_create(&self->wire, variant->family);
	self->fresh = (struct talk) { .wire = &self->wire, .stamps = variant->stamps };
}

FIXTURE_TEARDOWN(packets)
{
	EXPECT_LT(0U, observe_stats(&self->wire.net, 0).rx_direct);
	wire_destroy(&self->wire);
}

static bool is_alike(const struct talk *fresh, const struct odd *odd,
		     bool (*tell)(struct talk *talk, const struct odd *odd, bool migrate))
{
	struct talk plain = *fresh, migrated;
	int attempts = 0;

	if (tell(&plain, odd, false) || !strstr(plain.story, " read "))
		errx(1, "%s: no story to compare with:%s", odd->name, plain.story);
	/* On a busy host, data in flight may be overdue before the odd packet leaves. */
	do {
		if (++attempts > ATTEMPTS)
			errx(1, "%s: the session does not stay migrated", odd->name);
		migrated = *fresh;
	} while (!tell(&migrated, odd, true));
	if (!strcmp(plain.story, migrated.story))
		return true;
	printf("# %s\n# kernel:%s\n# migrated:%s\n", odd->name, plain.story, migrated.story);
	fflush(stdout);
	return false;
}

#define EXPECT_ALIKE(tell, ...) do {						\
	static const struct odd odds[] = { __VA_ARGS__ };			\
	for (size_t i = 0; i < ARRAY_SIZE(odds); i++)				\
		EXPECT_TRUE(is_alike(&self->fresh, &odds[i], tell));		\
} while (0)

TEST_F_TIMEOUT(packets, ip, SECONDS)
{
	for (enum wire_oddity wire = 0; wire < WIRE_ODDITIES; wire++) {
		struct odd odd = { "an odd IP packet", .len = 2 * CHUNK, .wire = wire };

		EXPECT_TRUE(is_alike(&self->fresh, &odd, tell_tcp)) TH_LOG("TCP, oddity %d", wire);
		EXPECT_TRUE(is_alike(&self->fresh, &odd, tell_udp)) TH_LOG("UDP, oddity %d", wire);
	}
}

TEST_F_TIMEOUT(packets, lengths_and_checksums, SECONDS)
{
	EXPECT_ALIKE(tell_udp,
		     { "empty", .len = 0 },
		     { "short, with a bad checksum", 10, .wire = WIRE_BAD_SUM },
		     { "longer than UDP says", CHUNK, .header = -10 },
		     { "shorter than UDP says", CHUNK, .header = 10 },
		     { "a length within the header", CHUNK, .header = -CHUNK - 4 },
		     { "a length of zero", CHUNK, .header = -CHUNK - 8 },
		     { "half a header", .cut = 4 },
		     { "from another port", CHUNK, .seq = 1 });
	EXPECT_ALIKE(tell_tcp,
		     { "an ACK with a bad checksum", .ack = CHUNK, .in_flight = true,
		       .wire = WIRE_BAD_SUM },
		     { "a reset with a bad checksum", .flip = TH_RST, .wire = WIRE_BAD_SUM },
		     { "a header of 16 bytes", CHUNK, .no_stamp = true, .header = -4 },
		     { "a header of no bytes", CHUNK, .no_stamp = true, .header = -20 },
		     { "a header that ends early", CHUNK, .no_stamp = true, .header = -4,
		       OPTIONS(1, 1, 99, 6, 1, 2, 3, 4) },
		     { "a header past the end", .header = 28 },
		     { "a header that takes in data", CHUNK, .header = 8 },
		     { "a cut header", .cut = 2 },
		     { "more than the MSS", .len = 1400 });
}

TEST_F_TIMEOUT(packets, options, SECONDS)
{
	EXPECT_ALIKE(tell_tcp,
		     { "unknown", CHUNK, OPTIONS(99, 4, 1, 2) },
		     { "of no length", CHUNK, OPTIONS(99, 0, 1, 1) },
		     { "too long", CHUNK, OPTIONS(99, 40, 1, 1) },
		     { "MSS and scale", CHUNK, OPTIONS(2, 4, 0, 50, 3, 3, 14, 1) },
		     { "a stray SACK", .in_flight = true,
		       OPTIONS(1, 1, 5, 10, 0, 0, 0, 1, 0, 0, 0, 9) },
		     { "an MD5 signature", CHUNK, OPTIONS(1, 1, 19, 18, [19] = 0) },
		     { "padding for a timestamp", CHUNK, .no_stamp = true, OPTIONS(1, [11] = 0) },
		     { "a timestamp in another layout", CHUNK, .no_stamp = true,
		       OPTIONS(8, 10, 0, 2, 0, 0, 0, 0, 0, 0, 1, 1) });
}

TEST_F_TIMEOUT(packets, flags, SECONDS)
{
	EXPECT_ALIKE(tell_tcp,
		     { "RST", .flip = TH_RST },
		     { "RST without ACK", .flip = TH_RST | TH_ACK, .in_flight = true },
		     { "RST in the window", .seq = 1000, .flip = TH_RST },
		     { "RST before the window", .seq = -1000, .flip = TH_RST },
		     { "RST past the window", .seq = FAR, .flip = TH_RST },
		     { "SYN", .flip = TH_SYN | TH_ACK },
		     { "SYN with data", CHUNK, .flip = TH_SYN },
		     { "SYN past the window", .seq = FAR, .flip = TH_SYN | TH_ACK },
		     { "FIN", CHUNK, .flip = TH_FIN },
		     { "FIN after a gap", .seq = 3 * CHUNK, .flip = TH_FIN },
		     { "FIN past the window", .seq = FAR, .flip = TH_FIN },
		     { "no flag", CHUNK, .flip = TH_ACK },
		     { "every flag", CHUNK, .flip = 0xff ^ TH_ACK },
		     { "reserved bits", CHUNK, .flip = 0xf00 },
		     { "URG", CHUNK, .flip = TH_URG, .urgent = 10 },
		     { "URG ahead", CHUNK, .flip = TH_URG, .urgent = 2 * CHUNK },
		     { "a pointer without URG", CHUNK, .urgent = 10 },
		     { "ECE", .ack = CHUNK, .flip = TH_ECE, .in_flight = true },
		     { "ECE on old and new data", CHUNK, .seq = -1, .flip = TH_ECE,
		       .in_flight = true },
		     { "CWR", CHUNK, .flip = TH_CWR });
}

TEST_F_TIMEOUT(packets, numbers, SECONDS)
{
	EXPECT_ALIKE(tell_tcp,
		     { "an ACK for unsent data", .ack = 1 },
		     { "data with an ACK for unsent data", CHUNK, .ack = 1 },
		     { "an ACK past the flight", CHUNK, .ack = CHUNK + 1, .in_flight = true },
		     { "an ACK half the space away", CHUNK, .ack = INT32_MIN },
		     { "an ACK within a segment", .ack = 1, .in_flight = true },
		     { "an old ACK", CHUNK, .ack = -CHUNK },
		     { "an ACK from before the start", CHUNK, .ack = -FAR },
		     { "a duplicate ACK", .in_flight = true },
		     { "old data", CHUNK, .seq = -CHUNK },
		     { "old and new data", CHUNK, .seq = -CHUNK / 2 },
		     { "data after a gap", CHUNK, .seq = CHUNK },
		     { "data past the window", CHUNK, .seq = FAR },
		     { "a keepalive", .seq = -1 },
		     { "a closed window", .window = -PEER_WINDOW },
		     { "a window shrunk below the flight", .window = 1 - PEER_WINDOW,
		       .in_flight = true });
}

TEST_F_TIMEOUT(packets, timestamps, SECONDS)
{
	EXPECT_ALIKE(tell_tcp,
		     { "old, with data", CHUNK, .clock = -1000 },
		     { "one tick old", CHUNK, .clock = -CHUNK - 1 },
		     { "old, on an ACK", .ack = CHUNK, .clock = -1000, .in_flight = true },
		     { "old, on an old ACK", .ack = -1, .clock = -1000, .in_flight = true },
		     { "far ahead, on an old ACK", .ack = -1, .clock = FAR },
		     { "old, on a reset", .flip = TH_RST, .clock = -1000 },
		     { "zero", CHUNK, .clock = -PEER_CLOCK - CHUNK },
		     { "far ahead", CHUNK, .clock = FAR },
		     { "far ahead, on an ACK", .clock = FAR },
		     { "half the space away", CHUNK, .clock = INT32_MAX - CHUNK + 1 },
		     { "an echo from the future", CHUNK, .ack = CHUNK, .echo = FAR,
		       .in_flight = true },
		     { "missing", CHUNK, .no_stamp = true });
}

/* Mostly zero, so that the packet stays near the main path. */
static int sometimes(void)
{
	static const int values[] = { 1, 2, CHUNK / 2, CHUNK, CHUNK + 1, 1000, FAR };

	if (random() % 4)
		return 0;
	return values[random() % ARRAY_SIZE(values)] * (random() % 2 ? 1 : -1);
}

TEST_F_TIMEOUT(packets, random, SECONDS)
{
	int count = atoi(getenv("SPLITSTACK_TEST_PACKETS") ?: "0") ?: RANDOM_PACKETS;

	for (int seed = 1; seed <= count; seed++) {
		struct odd odd = { .name = "a random segment" };

		srandom(seed * 4 + variant->stamps + variant->family);
		odd.len = random() % 3 * CHUNK;
		odd.in_flight = random() % 2;
		odd.seq = sometimes();
		odd.ack = sometimes();
		odd.clock = sometimes();
		odd.echo = sometimes();
		odd.window = sometimes();
		odd.urgent = sometimes();
		odd.flip = sometimes() ? 1 << random() % 12 : 0;
		odd.wire = sometimes() ? random() % WIRE_ODDITIES : WIRE_PLAIN;
		EXPECT_TRUE(is_alike(&self->fresh, &odd, tell_tcp)) TH_LOG("seed %d", seed);
	}
}

TEST_HARNESS_MAIN
