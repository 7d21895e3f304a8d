// SPDX-License-Identifier: MIT
/* What a round sends, checks and times. */
#include <poll.h>
#include <string.h>
#include <time.h>

#include "tools/util.h"
#include "traffic.h"

/* A prime, so that a block which is lost or repeated cannot line up with the pattern again. */
#define PATTERN_PERIOD 65521
#define READ_MAX 65536

/*
 * Nagle may hold a stream's last, short segment until a delayed ACK, 40 ms later. Padding of the
 * largest MSS keeps that out of the time. TCP_NODELAY would too, but slows the whole transfer.
 */
#define BULK_PADDING 65536
#define BULK_PADDED (BENCH_BULK_BYTES + BULK_PADDING)

/* The first tick may come at once, so two make at least TICK_MS. */
#define LOSS_TICKS 2
#define LOSSES_IN_A_ROW_MAX 25

/*
 * All payload is cut from this, so none is made while the clock runs. It starts 0, 1, ... 255:
 * the first byte of a message is the low byte of its sequence number.
 */
static unsigned char pattern[PATTERN_PERIOD + BENCH_SIZE_MAX];
static unsigned char buffer[BENCH_SIZE_MAX];

void traffic_init(void)
{
	uint32_t state = 1;

	for (size_t i = 0; i < PATTERN_PERIOD; i++) {
		state = state * 1664525 + 1013904223;
		pattern[i] = i <= UINT8_MAX ? i : state >> 24;
	}
	for (size_t i = PATTERN_PERIOD; i < sizeof(pattern); i++)
		pattern[i] = pattern[i - PATTERN_PERIOD];
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static const unsigned char *message(uint64_t sequence)
{
	return pattern + (uint8_t)sequence;
}

static void verify(const unsigned char *expected, size_t length)
{
	if (memcmp(buffer, expected, length) != 0)
		die("the payload received differs from the payload sent");
}

/* False if none came in time. Asks for a byte too many, to notice one that is too long. */
static bool datagram_receive(struct bench_socket *end, size_t size, int patience)
{
	ssize_t got = socket_receive(end, buffer, size + 1, patience);

	if (got >= 0 && (size_t)got != size)
		die("a datagram of %zu bytes arrived with another length", size);
	return got >= 0;
}

/* False if the answer to @sequence was lost. Late answers to earlier trips are passed over. */
static bool answer_receive(struct traffic *traffic, uint64_t sequence)
{
	size_t size = traffic->what.size;

	if (traffic->client.stream) {
		socket_receive_all(&traffic->client, buffer, size);
		return true;
	}
	while (datagram_receive(&traffic->client, size, LOSS_TICKS)) {
		if (buffer[0] == (uint8_t)sequence)
			return true;
		verify(message(buffer[0]), size);
	}
	return false;
}

/* Sends the messages of one trip, and gives the first one's number. */
static uint64_t burst_send(struct traffic *traffic)
{
	uint64_t first = traffic->sequence;

	while (traffic->sequence < first + traffic->what.burst)
		socket_send(&traffic->client, message(traffic->sequence++), traffic->what.size);
	return first;
}

/* Leaves the last answer for the caller to check, once the clock has stopped. */
static bool burst_receive(struct traffic *traffic, uint64_t sequence)
{
	while (answer_receive(traffic, sequence)) {
		if (sequence + 1 == traffic->sequence)
			return true;
		verify(message(sequence++), traffic->what.size);
	}
	return false;
}

/* Gives the number of samples, which is 0 if the trip was lost. */
static size_t trip_drive(struct traffic *traffic, uint64_t *sample)
{
	uint64_t start = now_ns();

	if (!burst_receive(traffic, burst_send(traffic))) {
		traffic->lost++;
		if (++traffic->lost_in_a_row == LOSSES_IN_A_ROW_MAX)
			die("%d datagrams in a row got no answer in %d ms; is UDP blocked?",
			    LOSSES_IN_A_ROW_MAX, TICK_MS);
		return 0;
	}
	*sample = now_ns() - start;
	traffic->lost_in_a_row = 0;
	verify(message(traffic->sequence - 1), traffic->what.size);
	return 1;
}

static size_t trips_drive(struct traffic *traffic, unsigned int trips, uint64_t *samples)
{
	size_t count = 0;
	uint64_t unused;

	for (unsigned int i = 0; i < BENCH_LEAD_IN_TRIPS; i++)
		trip_drive(traffic, &unused);
	for (unsigned int i = 0; i < trips; i++)
		count += trip_drive(traffic, samples + count);
	return count;
}

static void echo(struct traffic *traffic, unsigned int messages)
{
	for (unsigned int i = 0; i < messages; i++) {
		socket_receive_all(&traffic->server, buffer, traffic->what.size);
		socket_send(&traffic->server, buffer, traffic->what.size);
	}
	socket_flush(&traffic->server);
}

static void datagram_echo(struct traffic *traffic, unsigned int messages, int channel)
{
	struct pollfd request = { .fd = channel, .events = POLLIN };
	uint64_t end = traffic->sequence + messages;
	int silence = 0;

	while (traffic->sequence < end) {
		if (datagram_receive(&traffic->server, traffic->what.size, 1)) {
			uint8_t skipped = buffer[0] - traffic->sequence;

			socket_send(&traffic->server, buffer, traffic->what.size);
			/* Anything further ahead than the client can get is an old datagram. */
			if (skipped < LOSSES_IN_A_ROW_MAX)
				traffic->sequence += skipped + 1;
			silence = 0;
		} else if (poll(&request, 1, 0) > 0) {
			break;
		} else if (++silence > STALL_TICKS + LOSSES_IN_A_ROW_MAX * LOSS_TICKS) {
			die("the client has stopped sending datagrams");
		}
	}
	socket_flush(&traffic->server);
	traffic->sequence = end;
}

/* The client writes each message before it sends it, as a program that makes its own data does. */
static void copying_trip(struct traffic *traffic)
{
	const unsigned char *sent = message(traffic->sequence++);
	size_t size = traffic->what.size;

	socket_send(&traffic->client, memcpy(buffer, sent, size), size);
	echo(traffic, 1);
	buffer[0] = ~*sent;
	socket_receive_all(&traffic->client, buffer, size);
	verify(sent, size);
}

static void zerocopy_trip(struct traffic *traffic)
{
	const unsigned char *sent = message(traffic->sequence++);

	zerocopy_send(&traffic->client, sent, traffic->what.size);
	zerocopy_echo(&traffic->server, traffic->what.size);
	if (!zerocopy_receives(&traffic->client, sent, traffic->what.size))
		die("the payload received differs from the payload sent");
}

/* Into the buffer. A blocking send could wait for a read that only this thread can make. */
static void long_transfer(struct bench_socket *from, struct bench_socket *to,
			  const unsigned char *data, size_t size)
{
	for (size_t sent = 0, got = 0; got < size;) {
		if (sent < size)
			sent += socket_send_some(from, data + sent, size - sent);
		/* All has been read, so room for this byte is sure to come. */
		if (sent == got)
			socket_send(from, data + sent++, 1);
		got += socket_receive_some(to, buffer + got, size - got);
	}
}

static void long_trip(struct traffic *traffic)
{
	const unsigned char *sent = message(traffic->sequence++);
	size_t size = traffic->what.size;

	long_transfer(&traffic->client, &traffic->server, sent, size);
	long_transfer(&traffic->server, &traffic->client, buffer, size);
	verify(sent, size);
}

static void both_ends_run(struct traffic *traffic, unsigned int trips)
{
	enum stack stack = traffic->client.stack;
	size_t size = traffic->what.size;

	if (size > BENCH_BUFFERED_MAX) {
		for (unsigned int i = 0; i < trips; i++)
			long_trip(traffic);
		return;
	}
	if (stack == STACK_COPYING || stack == STACK_ZERO_COPY) {
		for (unsigned int i = 0; i < trips; i++)
			(stack == STACK_COPYING ? copying_trip : zerocopy_trip)(traffic);
		return;
	}
	for (unsigned int i = 0; i < trips; i++) {
		uint64_t sequence = burst_send(traffic);

		socket_flush(&traffic->client);
		echo(traffic, traffic->what.burst);
		for (; sequence < traffic->sequence; sequence++) {
			/* Spoil the buffer, or a recv that stored nothing would pass the check. */
			buffer[0] = ~*message(sequence);
			socket_receive_all(&traffic->client, buffer, size);
			verify(message(sequence), size);
		}
	}
}

/* The mean of a batch, so that reading the clock adds next to nothing. */
static uint64_t both_ends_drive(struct traffic *traffic, unsigned int trips)
{
	uint64_t start;

	both_ends_run(traffic, BENCH_LEAD_IN_TRIPS);
	start = now_ns();
	both_ends_run(traffic, trips);
	return (now_ns() - start) / trips;
}

static size_t bulk_step(size_t done, size_t end, size_t most)
{
	return end - done < most ? end - done : most;
}

static size_t bulk_write(struct traffic *traffic, size_t done)
{
	size_t length = bulk_step(done, BULK_PADDED, traffic->what.size);

	socket_send(&traffic->client, pattern + done % PATTERN_PERIOD, length);
	return length;
}

/* The clock stops when the server says that it has read all but the padding. */
static uint64_t bulk_drive(struct traffic *traffic)
{
	uint64_t start = now_ns();

	for (size_t done = 0; done < BULK_PADDED;)
		done += bulk_write(traffic, done);
	socket_receive_all(&traffic->client, buffer, 1);
	return now_ns() - start;
}

/* Reads from @done to at least @least and at most @end, and gives the new position. */
static size_t bulk_read(struct traffic *traffic, size_t done, size_t least, size_t end)
{
	for (size_t got; done < least; done += got) {
		got = socket_receive_some(&traffic->server, buffer, bulk_step(done, end, READ_MAX));
		verify(pattern + done % PATTERN_PERIOD, got);
	}
	return done;
}

/* The reader stays behind by the padding, so it never waits for what Nagle holds. */
static uint64_t bulk_drive_both_ends(struct traffic *traffic)
{
	uint64_t start = now_ns(), elapsed;
	size_t read = 0;

	for (size_t sent = 0; sent < BULK_PADDED;) {
		sent += bulk_write(traffic, sent);
		if (sent > BULK_PADDING)
			read = bulk_read(traffic, read, sent - BULK_PADDING, BENCH_BULK_BYTES);
	}
	elapsed = now_ns() - start;
	bulk_read(traffic, read, BULK_PADDED, BULK_PADDED);
	return elapsed;
}

static void bulk_serve(struct traffic *traffic)
{
	bulk_read(traffic, 0, BENCH_BULK_BYTES, BENCH_BULK_BYTES);
	socket_send(&traffic->server, pattern, 1);
	bulk_read(traffic, BENCH_BULK_BYTES, BULK_PADDED, BULK_PADDED);
}

/* Times each send of a steady stream, and ends when the server has read them all. */
static size_t stream_drive(struct traffic *traffic, unsigned int trips, uint64_t *samples)
{
	for (int i = -BENCH_LEAD_IN_TRIPS; i < (int)trips; i++) {
		uint64_t start = now_ns();

		socket_send(&traffic->client, message(traffic->sequence++), traffic->what.size);
		samples[i < 0 ? 0 : i] = now_ns() - start;
		while (now_ns() - start < BENCH_SEND_PERIOD_NS)
			;
	}
	socket_receive_all(&traffic->client, buffer, 1);
	return trips;
}

static void stream_serve(struct traffic *traffic, unsigned int messages)
{
	for (unsigned int i = 0; i < messages; i++) {
		socket_receive_all(&traffic->server, buffer, traffic->what.size);
		verify(message(traffic->sequence++), traffic->what.size);
	}
	socket_send(&traffic->server, pattern, 1);
}

size_t traffic_drive(struct traffic *traffic, unsigned int trips, uint64_t *samples)
{
	bool one_thread = traffic->what.mode == MODE_ONE_THREAD;

	if (traffic->what.test == TEST_SEND)
		return stream_drive(traffic, trips, samples);
	if (traffic->what.test == TEST_BULK)
		*samples = one_thread ? bulk_drive_both_ends(traffic) : bulk_drive(traffic);
	else if (one_thread)
		*samples = both_ends_drive(traffic, trips);
	else
		return trips_drive(traffic, trips, samples);
	return 1;
}

void traffic_serve(struct traffic *traffic, unsigned int trips, int channel)
{
	unsigned int messages = (BENCH_LEAD_IN_TRIPS + trips) * traffic->what.burst;

	if (traffic->what.test == TEST_BULK)
		bulk_serve(traffic);
	else if (traffic->what.test == TEST_SEND)
		stream_serve(traffic, messages);
	else if (traffic->server.stream)
		echo(traffic, messages);
	else
		datagram_echo(traffic, messages, channel);
}
