// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>

#include "scripted_peer.h"

#define FIRST_WINDOW	10

enum fate { LOST, LATE, DOUBLED, MARKED, ACK_LOST, ACK_DOUBLED };

/* It depends on the segment alone, not on how many came before it. */
static bool befalls(const struct peer *peer, enum fate fate, uint32_t seq, int repeats, int chance)
{
	uint64_t x = (uint64_t)peer->link.script->seed << 40 ^ (uint64_t)seq << 8;

	x ^= repeats << 3 ^ fate;
	for (int i = 0; i < 3; i++)
		x = (x ^ x >> 31) * 0x9e3779b97f4a7c15ULL;
	return (int)((x >> 32) % 1000) < chance;
}

static int64_t wire_time(const struct peer *peer, int len)
{
	return 8LL * (len + link_overhead(&peer->link)) / peer->link.script->mbits;
}

static struct travelling *place(struct peer *peer, unsigned int at)
{
	return &peer->travelling[at % PEER_FLIGHT_MAX];
}

static void travel(struct peer *peer, const struct travelling *travelling)
{
	unsigned int at = peer->head++;

	if (peer->head - peer->tail > PEER_FLIGHT_MAX)
		errx(1, "too many segments in flight");
	for (; at != peer->tail && place(peer, at - 1)->arrival > travelling->arrival; at--)
		*place(peer, at) = *place(peer, at - 1);
	*place(peer, at) = *travelling;
}

/* A segment that was to be lost the first time. */
static bool is_doomed(struct peer *peer, const struct segment *segment)
{
	if (segment->seq < peer->highest)
		return false;
	peer->highest = segment->seq + segment->len;
	return peer->fresh_segments < 32 && peer->round->lose >> peer->fresh_segments++ & 1;
}

void peer_carry(struct peer *peer, const struct segment *segment, int repeats)
{
	struct travelling travelling = { .segment = *segment };
	const struct round *round = peer->round;
	int rtt = peer->link.script->rtt_us;

	if (segment->len + link_overhead(&peer->link) > peer->mtu) {
		travelling.arrival = peer->now + rtt / 2;
		travelling.too_big_for = peer->mtu;
		return travel(peer, &travelling);
	}
	peer->busy_until = MAX(peer->busy_until, peer->now) + wire_time(peer, segment->len);
	travelling.arrival = peer->busy_until + rtt;
	if (!segment->len)
		return travel(peer, &travelling);
	if (is_doomed(peer, segment) || befalls(peer, LOST, segment->seq, repeats, round->loss))
		return;
	if (segment->ecn && befalls(peer, MARKED, segment->seq, repeats, round->marking))
		travelling.segment.ecn = IPTOS_ECN_CE;
	if (befalls(peer, DOUBLED, segment->seq, repeats, round->duplication))
		travel(peer, &travelling);
	if (befalls(peer, LATE, segment->seq, repeats, round->lateness))
		travelling.arrival += rtt / 8;
	travel(peer, &travelling);
}

/* The window's edge never moves back. */
static struct segment acknowledgment(struct peer *peer)
{
	uint32_t window;

	if (peer->read_due == PEER_NEVER)
		peer->read = peer->rcv_nxt;
	peer->edge = MAX(MAX(peer->edge, peer->rcv_nxt), peer->read + peer->buffer);
	window = (peer->edge - peer->rcv_nxt + (1 << LINK_SCALE) - 1) >> LINK_SCALE;
	peer->ack_due = PEER_NEVER;
	peer->unacked = 0;
	return (struct segment) {
		.seq = peer->snd_nxt,
		.ack = peer->rcv_nxt,
		.tsval = (peer->now - peer->epoch) / MS + 1,
		.tsecr = peer->ts_recent,
		.window = MIN(window, UINT16_MAX),
		.flags = TH_ACK | (peer->echoes ? TH_ECE : 0),
	};
}

/* @twice has come a second time, if it is not empty: RFC 2883. */
static void acknowledge(struct peer *peer, struct block twice)
{
	struct segment ack = acknowledgment(peer);
	uint32_t about = peer->holes ? peer->held[0].to : ack.ack;
	bool is_news = ack.ack != peer->last_ack.ack || peer->holes;

	if (!peer->link.script->no_sack) {
		if (twice.to)
			ack.block[ack.blocks++] = twice;
		for (int i = 0; i < peer->holes && ack.blocks < LINK_BLOCKS_MAX; i++)
			ack.block[ack.blocks++] = peer->held[i];
	}
	peer->last_ack = ack;
	if (is_news && !twice.to && befalls(peer, ACK_LOST, about, 0, peer->round->ack_loss))
		return;
	link_send(&peer->link, &ack);
	if (befalls(peer, ACK_DOUBLED, about, 0, peer->round->ack_duplication))
		link_send(&peer->link, &ack);
}

/* Joins @new to the blocks that it touches. False if they had all of it. */
static bool hold(struct peer *peer, struct block new)
{
	bool is_news = true;
	int kept = 0;

	for (int i = 0; i < peer->holes; i++) {
		struct block old = peer->held[i];

		is_news &= old.from > new.from || old.to < new.to;
		if (old.from > new.to || old.to < new.from)
			peer->held[kept++] = old;
		else
			new = (struct block) { MIN(old.from, new.from), MAX(old.to, new.to) };
	}
	peer->holes = kept;
	if (new.from <= peer->rcv_nxt) {
		peer->rcv_nxt = new.to;
		return is_news;
	}
	if (peer->holes == PEER_HOLES_MAX)
		errx(1, "too many holes");
	memmove(peer->held + 1, peer->held, peer->holes++ * sizeof(new));
	peer->held[0] = new;
	return is_news;
}

static void take_data(struct peer *peer, const struct segment *segment)
{
	struct block block = { segment->seq, segment->seq + segment->len };
	bool prompt = peer->holes || block.from != peer->rcv_nxt || segment->ecn == IPTOS_ECN_CE ||
		      !peer->link.script->ack_delay_ms;

	if (block.to > peer->edge + (1 << LINK_SCALE))
		errx(1, "bytes up to %u, in a window that ends at %u", block.to, peer->edge);
	if (!peer->unacked && block.from <= peer->rcv_nxt)
		peer->ts_recent = segment->tsval;
	peer->echoes = segment->ecn == IPTOS_ECN_CE || (peer->echoes && !(segment->flags & TH_CWR));
	if (block.to <= peer->rcv_nxt || !hold(peer, block))
		acknowledge(peer, block);
	else if (prompt || ++peer->unacked == 2)
		acknowledge(peer, (struct block) { 0 });
	else
		peer->ack_due = peer->now + peer->link.script->ack_delay_ms * MS;
}

static void take(struct peer *peer, const struct segment *segment)
{
	if (segment->flags & TH_RST)
		errx(1, "the socket has reset the connection");
	if (segment->flags & TH_SYN) {
		peer->scale = segment->scale;
		peer->snd_edge = segment->window;
		peer->ts_recent = segment->tsval;
		return acknowledge(peer, (struct block) { 0 });
	}
	if (segment->ack > peer->snd_una) {
		peer->cwnd += segment->ack - peer->snd_una;
		peer->snd_una = segment->ack;
	}
	peer->snd_edge = MAX(peer->snd_edge, segment->ack + (segment->window << peer->scale));
	if (segment->len)
		take_data(peer, segment);
	else if (segment->seq + 1 == peer->rcv_nxt)	/* a probe of the window */
		acknowledge(peer, (struct block) { 0 });
}

static uint32_t sendable(const struct peer *peer)
{
	uint32_t len = MIN(peer->snd_end - peer->snd_nxt,
			   (uint32_t)(LINK_MTU - link_overhead(&peer->link)));

	return peer->snd_nxt + len <= MIN(peer->snd_edge, peer->snd_una + peer->cwnd) ? len : 0;
}

static void send_data(struct peer *peer)
{
	struct segment passed = peer->last_ack, data = acknowledgment(peer);

	data.len = sendable(peer);
	peer->snd_nxt += data.len;
	peer->send_due = MAX(peer->send_due, peer->now - MS) + wire_time(peer, data.len);
	if (peer->snd_nxt == peer->snd_end)
		data.flags |= TH_PUSH;
	link_send(&peer->link, &data);
	passed.blocks = 0;
	if (peer->snd_nxt == peer->snd_end && peer->round->ack_passed)
		link_send(&peer->link, &passed);
}

void peer_connect(struct peer *peer)
{
	static const struct round quiet;

	peer->round = &quiet;
	peer->epoch = peer->now;
	peer->mtu = LINK_MTU;
	peer->buffer = peer->link.script->buffer;
	peer->ack_due = PEER_NEVER;
	peer->read_due = PEER_NEVER;
	link_send(&peer->link, &(struct segment) {
		.flags = TH_SYN | (peer->link.script->ecn ? TH_ECE | TH_CWR : 0),
		.tsval = 1,
		.window = MIN(peer->buffer, UINT16_MAX),
	});
}

void peer_begin(struct peer *peer, const struct round *round)
{
	peer->round = round;
	peer->mtu = round->mtu ?: peer->mtu;
	peer->buffer = round->buffer ?: peer->buffer;
	peer->read = peer->rcv_nxt;
	peer->read_due = round->stall_ms ? peer->now + round->stall_ms * MS : PEER_NEVER;
	peer->fresh_segments = 0;
	peer->snd_end += round->request;
	peer->cwnd = FIRST_WINDOW * LINK_MTU;
}

static int64_t next_arrival(const struct peer *peer)
{
	return peer->head == peer->tail ? PEER_NEVER :
					  peer->travelling[peer->tail % PEER_FLIGHT_MAX].arrival;
}

int64_t peer_next(const struct peer *peer)
{
	return MIN(MIN(next_arrival(peer), sendable(peer) ? peer->send_due : PEER_NEVER),
		   MIN(peer->ack_due, peer->read_due));
}

void peer_act(struct peer *peer)
{
	int64_t due = peer_next(peer);

	if (due == next_arrival(peer)) {
		struct travelling arrived = *place(peer, peer->tail++);

		if (arrived.too_big_for)
			link_send_too_big(&peer->link, &arrived.segment, arrived.too_big_for);
		else
			take(peer, &arrived.segment);
	} else if (due == peer->ack_due || due == peer->read_due) {
		peer->read_due = due == peer->read_due ? PEER_NEVER : peer->read_due;
		acknowledge(peer, (struct block) { 0 });
	} else {
		send_data(peer);
	}
}
