/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A TCP peer that exists only as packets on a tun device, and the path to it. A script says what
 * the program writes and what befalls each segment, so two sockets can meet the very same fate.
 * Times are in microseconds, and repeat only in a guest that counts instructions.
 */
#ifndef SELFTESTS_SCRIPTED_H
#define SELFTESTS_SCRIPTED_H

#include <stdbool.h>
#include <stdint.h>

#define SCRIPT_ROUNDS_MAX	64
#define SCRIPT_WRITES_MAX	4
#define MS			1000LL
#define SCRIPT_TOLERANCE	(10 * MS)

enum script_queue { QUEUE_PLAIN, QUEUE_FQ, QUEUE_100_MBIT, QUEUES };

/* The peer sends a request, the program answers in some writes, and all is acknowledged. */
struct round {
	int pause_ms;			/* before it */
	int request;			/* bytes; at least 1 */
	int writes[SCRIPT_WRITES_MAX];
	int gap_ms;			/* between them */
	bool more;			/* all but the last have MSG_MORE */
	uint32_t lose;			/* bit N: its Nth segment is lost, the first time */
	/* Chances in 1,000, for each segment. */
	int loss, lateness, duplication, marking;
	/* The same for each acknowledgment. */
	int ack_loss, ack_duplication;
	bool ack_passed;		/* an old acknowledgment follows the request */
	int buffer;			/* the peer's, from now on; or 0 */
	int stall_ms;			/* for which the peer reads nothing */
	int mtu;			/* the path's, from now on; or 0 */
};

struct script {
	unsigned int seed;
	const char *algorithm;
	bool ipv6, no_sack, no_stamps, ecn, no_offload, nagle;
	bool tuned_route;		/* initcwnd 20 rto_min 20ms */
	enum script_queue queue;
	int rtt_us;
	int mbits;			/* of the path, whose queue has no limit */
	int buffer;			/* the peer's */
	int ack_delay_ms;		/* of a lone segment; with 0, each has its own */
	int notsent_lowat;
	int count;
	struct round rounds[SCRIPT_ROUNDS_MAX];
};

/* What the socket has sent: data, or a probe of the window. Positions start at 0. */
struct departure {
	int64_t at;			/* from the start of its round */
	int32_t seq;
	uint16_t len;
	uint8_t flags;
	uint8_t ecn;
};

struct outcome {
	int64_t start, duration;
	int64_t request_acked;		/* the last two are from the start */
	int64_t written;
	int first, count;		/* of the departures */
	uint32_t cwnd, ssthresh;	/* at the end; the first is 0 during a recovery */
	bool began_migrated;
	int recall;			/* the reason, if there was one */
};

struct story {
	struct outcome outcomes[SCRIPT_ROUNDS_MAX];
	struct departure *departures;
	int count;
	int carried_percent;
};

enum carrier {
	BY_KERNEL,
	BY_DEFAULT,		/* the library, as it sees fit */
	BY_MODULE,		/* the same, with empty reads before each round until it migrates */
	BY_RINGS,		/* splitstack_migrate() before each round */
};

/* Moves the caller into a namespace with the devices. */
void script_prepare(void);

/* No round starts before its time in @model, which may be NULL. A wrong byte ends the test. */
void script_play(const struct script *script, enum carrier carrier, const struct story *model,
		 struct story *story);
void story_free(struct story *story);

/*
 * scripted_compare.c. The same segments have left in the same order and within the tolerance,
 * and the congestion window ends the same. With @any_push, only the last one's PSH counts.
 */
bool story_round_is_alike(const struct story *kernel, const struct story *ours, int round,
			  bool any_push);
void story_print_difference(const struct story *kernel, const struct story *ours, int round,
			    bool any_push);

/* scripted_seed.c */
void script_generate(struct script *script, unsigned int seed);
void script_print(const struct script *script, int round);

#endif
