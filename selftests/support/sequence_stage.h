/* SPDX-License-Identifier: GPL-2.0 */
/* What a runner executes sequences on, shared by the files that make the calls. */
#ifndef SELFTESTS_SEQUENCE_STAGE_H
#define SELFTESTS_SEQUENCE_STAGE_H

#include <errno.h>
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sequence.h"

#define STAGE_PATTERN_SIZE	(2 * SEQUENCE_LEN_MAX)
/* For what would take microseconds, on a host that has other work. */
#define STAGE_PATIENCE_S	20

/* Makes the call as the step asks. The system call must take the same arguments. */
#define STEP_INVOKE(step, name, ...)	\
	((step)->raw ? syscall(SYS_##name, __VA_ARGS__) : name(__VA_ARGS__))

union stage_address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

struct stage_end {
	int fds[SEQUENCE_ALIASES];
	int aliases;		/* none once it is closed */
	bool nonblocking;
	bool peek_offset;
	bool astray;		/* disconnected, or connected elsewhere than to the peer */
	int lowat;
	bool corked;
	bool held;		/* its last bytes may be waiting for more */
	uint64_t sent, arrived, consumed;	/* TCP: of the stream that this end writes */
};

struct stage {
	int device;		/* to ask where a session is, if the library cannot; or -1 */
	const struct network *net;
	int family;
	bool tcp;
	bool ending;		/* an end has been shut down, closed or reset */
	bool scattered;		/* UDP: a datagram may have gone elsewhere than to the peer */
	struct stage_end ends[2];
	int stranger;
	int level, edge;	/* epolls that hold both ends */
	union stage_address places[PLACE_NONE + 1];
	socklen_t place_len;

	/* These outlast a sequence. */
	int marker;
	int file;		/* holds the pattern */
	unsigned char pattern[STAGE_PATTERN_SIZE];
};

/* One step in execution. */
struct act {
	struct stage *stage;
	const struct step *step;
	struct stage_end *self, *peer;
	int fd;
	struct step_result *result;
};

/* Records a call's result, with the errno that it left. Even a success must leave the same. */
static inline long act_return(const struct act *act, long ret)
{
	act->result->ret = ret;
	act->result->error = errno;
	return ret;
}

static inline const unsigned char *act_payload(const struct act *act)
{
	return act->stage->pattern + act->step->salt % (STAGE_PATTERN_SIZE - SEQUENCE_LEN_MAX);
}

/* Might what is sent now be answered by a reset or an ICMP error? */
static inline bool stage_may_refuse(const struct stage *stage)
{
	return stage->ending || stage->scattered || stage->ends[0].astray || stage->ends[1].astray;
}

void stage_init(struct stage *stage, const struct network nets[2]);
void stage_open(struct stage *stage, const struct network *net, const struct sequence_kind *kind);
void stage_warm_up(struct stage *stage, unsigned int turns);
void stage_close(struct stage *stage);
void stage_set(int fd, int level, int name, int value);

/* Waits until all that was sent has arrived and had its effect. False if it never does. */
bool stage_settle(struct stage *stage);
/* TCP, once settled: waits until @end has nothing unacknowledged. */
bool stage_settle_acks(struct stage *stage, int end);

uint32_t sequence_hash(uint32_t hash, const void *data, size_t len);
void sequence_execute(struct stage *stage, const struct sequence *seq, bool may_migrate,
		      struct sequence_trace *trace);

void act_send(const struct act *act);
void act_receive(const struct act *act);
void act_bulk(const struct act *act);
void act_await(const struct act *act);
void act_control(const struct act *act);

#endif
