// SPDX-License-Identifier: GPL-2.0
/* The program of scripted.h, and the loop that runs it and the peer. */
#include <err.h>
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "badnet_flow.h"
#include "scripted_peer.h"

/* The kernel's timers round to as many as 512 ticks, so each play starts at the same point. */
#define WHEEL_TURN	(2048 * MS)
#define ROUND_MAX	(300000 * MS)
/* Whole segments, or Linux 6.1 would end each piece with a short one. */
#define PIECE_MAX	(45 * 1448)
/* Between rounds, for the calls that migrate the session. */
#define PREPARATION	(2 * MS)
/* More than the library waits for after a recall, and than repay a migration. */
#define IDLE_CALLS	40

struct play {
	struct peer peer;
	struct story *story;
	struct outcome *outcome;
	int fd, timer;
	uint32_t read, written;
	int write, left;	/* the write of the round that is under way, and its bytes */
	int64_t write_due;
};

static int64_t play_clock(struct play *play)
{
	play->peer.now = flow_clock_ns() / 1000;
	return play->peer.now;
}

static int play_note(struct play *play, const struct segment *segment)
{
	struct story *story = play->story;
	int repeats = 0;

	for (int i = 0; segment->seq < play->peer.highest && i < play->outcome->count; i++)
		repeats += story->departures[play->outcome->first + i].seq == (int32_t)segment->seq;
	if (!(story->count & (story->count - 1)))
		story->departures = reallocarray(story->departures, 2 * story->count + 1,
						 sizeof(*story->departures));
	if (!story->departures)
		err(1, "reallocarray");
	story->departures[story->count++] = (struct departure) {
		.at = play->peer.now - play->peer.epoch - play->outcome->start,
		.seq = segment->seq,
		.len = segment->len,
		.flags = segment->flags,
		.ecn = segment->ecn,
	};
	play->outcome->count++;
	return repeats;
}

static void play_hear(void *arg, const struct segment *segment)
{
	struct play *play = arg;
	struct outcome *outcome = play->outcome;
	bool counts = outcome && (segment->len || segment->seq + 1 == play->peer.last_ack.ack);

	if (outcome && !outcome->request_acked && segment->ack == play->peer.snd_end)
		outcome->request_acked = play->peer.now - play->peer.epoch - outcome->start;
	peer_carry(&play->peer, segment, counts ? play_note(play, segment) : 0);
}

static void play_read(struct play *play)
{
	static char data[PIECE_MAX];
	ssize_t len = recv(play->fd, data, sizeof(data), MSG_DONTWAIT);

	if (!len || (len < 0 && errno != EAGAIN))
		err(1, "recv");
	if (len > 0 && memcmp(data, link_bytes(play->read), len))
		errx(1, "the program has read wrong bytes at %u", play->read);
	play->read += MAX(len, 0);
}

static bool play_has_next_write(const struct play *play)
{
	return play->write + 1 < SCRIPT_WRITES_MAX && play->peer.round->writes[play->write + 1];
}

static void play_write(struct play *play)
{
	const struct round *round = play->peer.round;
	bool more = (round->more && play_has_next_write(play)) || play->left > PIECE_MAX;
	ssize_t len = send(play->fd, link_bytes(play->written), MIN(play->left, PIECE_MAX),
			   MSG_DONTWAIT | (more ? MSG_MORE : 0));

	if (len < 0 && errno != EAGAIN)
		err(1, "send");
	play->written += MAX(len, 0);
	play->left -= MAX(len, 0);
	play->outcome->written = play->peer.now - play->peer.epoch - play->outcome->start;
	if (!play->left && play_has_next_write(play)) {
		play->left = round->writes[++play->write];
		play->write_due = play->peer.now + round->gap_ms * MS;
	}
}

/* Does what is due, or else waits for it, but no longer than @until. */
static void play_step(struct play *play, int64_t until)
{
	bool reads = play->read != play->peer.snd_end, writes = !reads && play->left;
	bool write_is_due = writes && play_clock(play) >= play->write_due;
	struct pollfd waits[] = {
		{ .fd = play->fd, .events = reads ? POLLIN : write_is_due ? POLLOUT : 0 },
		{ .fd = play->peer.link.fd, .events = POLLIN },
		{ .fd = play->timer, .events = POLLIN },
	};
	int64_t due = MIN(until, peer_next(&play->peer));
	struct itimerspec alarm = { 0 };

	due = MAX(MIN(due, writes && !write_is_due ? play->write_due : due), 1);
	alarm.it_value = (struct timespec) { due / 1000000, due % 1000000 * 1000 };
	if (timerfd_settime(play->timer, TFD_TIMER_ABSTIME, &alarm, NULL) || poll(waits, 3, -1) < 0)
		err(1, "wait");
	play_clock(play);
	if (waits[1].revents)
		link_receive(&play->peer.link, play_hear, play);
	else if (waits[0].revents && !write_is_due)
		play_read(play);
	else if (waits[0].revents)
		play_write(play);
	else if (peer_next(&play->peer) <= play->peer.now)
		peer_act(&play->peer);
}

static void play_until(struct play *play, int64_t until)
{
	while (play_clock(play) < until)
		play_step(play, until);
}

static void play_connect(struct play *play, const struct script *script)
{
	int listener = link_open(&play->peer.link, script), nodelay = !script->nagle;

	if (setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &nodelay, sizeof(nodelay)) ||
	    setsockopt(listener, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &script->notsent_lowat,
		       sizeof(script->notsent_lowat)) ||
	    setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, script->algorithm,
		       strlen(script->algorithm)))
		err(1, "set TCP's options");
	play->peer.ack_due = PEER_NEVER;
	play->peer.read_due = PEER_NEVER;
	play_until(play, roundup(play_clock(play) + 1, WHEEL_TURN));
	peer_connect(&play->peer);
	play_until(play, play->peer.epoch + script->rtt_us + 2 * MS);
	while (!poll(&(struct pollfd) { listener, POLLIN, 0 }, 1, 0)) {
		if (play_clock(play) > play->peer.epoch + ROUND_MAX)
			errx(1, "the handshake did not end");
		play_until(play, play->peer.now + MS);
	}
	play->fd = accept(listener, NULL, NULL);
	if (play->fd < 0)
		err(1, "accept");
	close(listener);
}

static void play_prepare(struct play *play, enum carrier carrier)
{
	if (carrier == BY_RINGS)
		splitstack_migrate(play->fd);
	for (int i = 0; carrier == BY_MODULE && i < 4 * IDLE_CALLS; i++) {
		play_read(play);
		i += socket_info(play->fd).migrated ? 3 : 0;
	}
}

static bool play_round_is_over(const struct play *play)
{
	int unacked;

	if (play->left || play->read != play->peer.snd_end || play->peer.rcv_nxt != play->written ||
	    peer_next(&play->peer) != PEER_NEVER)
		return false;
	if (ioctl(play->fd, SIOCOUTQ, &unacked))
		err(1, "SIOCOUTQ");
	return !unacked;
}

static void play_round(struct play *play, const struct round *round, struct outcome *outcome)
{
	struct splitstack_info before = socket_info(play->fd), after;
	int64_t start = play->peer.epoch + outcome->start;
	struct tcp_info info;
	socklen_t len = sizeof(info);

	play_until(play, start);
	outcome->first = play->story->count;
	outcome->began_migrated = before.migrated;
	play->outcome = outcome;
	play->write = 0;
	play->left = round->writes[0];
	peer_begin(&play->peer, round);
	while (!play_round_is_over(play)) {
		if (play->peer.now > start + ROUND_MAX) {
			script_print(play->peer.link.script, outcome - play->story->outcomes);
			errx(1, "stalled at %u of %u, after %lu migrations", play->peer.rcv_nxt,
			     play->written, (unsigned long)socket_info(play->fd).migrations);
		}
		play_step(play, start + ROUND_MAX + 1);
	}
	outcome->duration = play->peer.now - start;
	if (getsockopt(play->fd, IPPROTO_TCP, TCP_INFO, &info, &len))
		err(1, "TCP_INFO");
	outcome->cwnd = info.tcpi_ca_state == TCP_CA_Open ? info.tcpi_snd_cwnd : 0;
	outcome->ssthresh = info.tcpi_snd_ssthresh;
	after = socket_info(play->fd);
	outcome->recall = after.recalls != before.recalls ? after.reason : 0;
}

void script_play(const struct script *script, enum carrier carrier, const struct story *model,
		 struct story *story)
{
	static struct play play;
	struct splitstack_info info;

	*story = (struct story) { 0 };
	memset(&play, 0, sizeof(play));
	play.story = story;
	play.fd = -1;
	play.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	play_connect(&play, script);
	if (carrier == BY_KERNEL && splitstack_return(play.fd))
		err(1, "splitstack_return");
	for (int i = 0; i < script->count; i++) {
		int64_t start = play_clock(&play) - play.peer.epoch;

		start = roundup(start + script->rounds[i].pause_ms * MS + PREPARATION, MS);
		story->outcomes[i].start = model ? MAX(start, model->outcomes[i].start) : start;
		play_until(&play, play.peer.epoch + story->outcomes[i].start - PREPARATION);
		play_prepare(&play, carrier);
		play_round(&play, &script->rounds[i], &story->outcomes[i]);
	}
	info = socket_info(play.fd);
	story->carried_percent = 100 * (info.tx_bytes + info.rx_bytes) / (play.written + play.read);
	setsockopt(play.fd, SOL_SOCKET, SO_LINGER, &(struct linger) { .l_onoff = 1 },
		   sizeof(struct linger));
	close(play.fd);
	close(play.timer);
}

void story_free(struct story *story)
{
	free(story->departures);
}
