// SPDX-License-Identifier: GPL-2.0
/* Sending known bytes, and checking what arrives. */
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "compat.h"

#define PIECE		4096
#define SMALL_BUFFER	16384

static size_t piece_of(size_t left)
{
	return left < PIECE ? left : PIECE;
}

static bool says_bytes(int fd, const void *buf, size_t len)
{
	long sent = outcome(write(fd, buf, len));

	if (sent != (long)len)
		printf("# a write of %zu bytes gave %ld\n", len, sent);
	return sent == (long)len;
}

static bool hears_bytes(int fd, char *buf, size_t len)
{
	for (size_t done = 0; done < len;) {
		long got = -EAGAIN;

		if (becomes_ready(fd, POLLIN))
			got = outcome(read(fd, buf + done, len - done));
		if (got <= 0) {
			printf("# after %zu of %zu bytes, a read gave %ld\n", done, len, got);
			return false;
		}
		done += got;
	}
	return true;
}

bool says(int fd, const char *text)
{
	return says_bytes(fd, text, strlen(text));
}

bool hears(int fd, const char *text)
{
	char buf[PIECE + 1] = "";

	if (hears_bytes(fd, buf, piece_of(strlen(text))) && !strcmp(buf, text))
		return true;
	printf("# heard \"%s\", not \"%s\"\n", buf, text);
	return false;
}

bool hears_eof(int fd)
{
	long got = becomes_ready(fd, POLLIN) ? outcome(read(fd, &(char) { 0 }, 1)) : -EAGAIN;

	if (got)
		printf("# a read gave %ld, not the end of the stream\n", got);
	return !got;
}

bool converses(int s, int peer)
{
	return says(s, "ping") && hears(peer, "ping") && says(peer, "pong") && hears(s, "pong");
}

bool leaves_unread(int s, int peer, const char *text)
{
	return in_place(s) && says(peer, text) &&
	       eventually(queue_length(s, FIONREAD) >= (int)strlen(text)) && in_place(s);
}

bool leaves_unsent(int s, const char *text)
{
	return !option_set(s, SOL_TCP, TCP_CORK, 1) && in_place(s) && says(s, text);
}

bool becomes_ready(int fd, short events)
{
	struct pollfd watch = { .fd = fd, .events = events };

	if (TEMP_FAILURE_RETRY(poll(&watch, 1, PATIENCE_MS)) == 1 && (watch.revents & events))
		return true;
	printf("# poll gave %#x, without %#x\n", watch.revents, events);
	return false;
}

int events_now(int fd)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN | POLLPRI | POLLOUT | POLLRDHUP };

	return poll(&watch, 1, 0) < 0 ? -errno : watch.revents;
}

int queue_length(int fd, unsigned long request)
{
	int len;

	return ioctl(fd, request, &len) ? -errno : len;
}

int option_set(int fd, int level, int name, int value)
{
	return outcome(setsockopt(fd, level, name, &value, sizeof(value)));
}

int option_get(int fd, int level, int name)
{
	int value = 0;

	return getsockopt(fd, level, name, &value, &(socklen_t) { sizeof(value) }) ? -errno : value;
}

int timeout_set(int fd, int name, int ms)
{
	struct timeval timeout = { ms / 1000, ms % 1000 * 1000 };

	return outcome(setsockopt(fd, SOL_SOCKET, name, &timeout, sizeof(timeout)));
}

static unsigned char sequence_at(size_t position)
{
	return (uint32_t)(position * 2654435761U) >> 24;
}

void sequence_fill(void *buf, size_t from, size_t len)
{
	for (size_t i = 0; i < len; i++)
		((unsigned char *)buf)[i] = sequence_at(from + i);
}

bool sequence_is(const void *buf, size_t from, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (((const unsigned char *)buf)[i] != sequence_at(from + i)) {
			printf("# byte %zu is wrong\n", from + i);
			return false;
		}
	}
	return true;
}

bool says_sequence(int fd, size_t from, size_t len)
{
	char buf[PIECE];

	for (size_t end = from + len; from < end; from += PIECE) {
		sequence_fill(buf, from, piece_of(end - from));
		if (!says_bytes(fd, buf, piece_of(end - from)))
			return false;
	}
	return true;
}

bool hears_sequence(int fd, size_t from, size_t len)
{
	char buf[PIECE];

	for (size_t end = from + len; from < end; from += PIECE)
		if (!hears_bytes(fd, buf, piece_of(end - from)) ||
		    !sequence_is(buf, from, piece_of(end - from)))
			return false;
	return true;
}

static size_t sends_until_refused(int s, size_t total)
{
	char buf[PIECE];
	ssize_t sent = 0;

	do {
		total += sent;
		sequence_fill(buf, total, PIECE);
		sent = send(s, buf, PIECE, MSG_DONTWAIT);
	} while (sent > 0);
	return errno == EAGAIN ? total : 0;
}

/* Has the peer acknowledge now. True if nothing is then in flight, so no room can appear. */
static bool has_settled(int s, int peer)
{
	return !option_set(peer, SOL_TCP, TCP_QUICKACK, 1) &&
	       queue_length(s, SIOCOUTQ) == queue_length(s, SIOCOUTQNSD);
}

size_t fills_buffers(int s, int peer)
{
	size_t total = 0, before;

	if (option_set(s, SOL_SOCKET, SO_SNDBUF, SMALL_BUFFER) || !in_place(s))
		return 0;
	do {
		before = total;
		total = sends_until_refused(s, total);
	} while (eventually(has_settled(s, peer)) && total > before);
	return total;
}
