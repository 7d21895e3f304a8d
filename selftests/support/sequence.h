/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Random sequences of socket calls on a connected pair. A step never refers to
 * another, so any part of a sequence is a sequence too, which shrinking needs.
 */
#ifndef SELFTESTS_SEQUENCE_H
#define SELFTESTS_SEQUENCE_H

#include <stdint.h>

#include "pair.h"

#define SEQUENCE_STEPS		240
#define SEQUENCE_ALIASES	3
#define SEQUENCE_PARTS		5
#define SEQUENCE_LEN_MAX	66000

enum step_call {
	STEP_WRITE,
	STEP_WRITEV,
	STEP_SEND,
	STEP_SENDTO,
	STEP_SENDMSG,
	STEP_SENDMMSG,
	STEP_SENDFILE,
	STEP_READ,
	STEP_READV,
	STEP_RECV,
	STEP_RECVFROM,
	STEP_RECVMSG,
	STEP_RECVMMSG,
	STEP_BULK,		/* more than the buffers hold, compared as a stream */
	STEP_AWAIT,		/* a receive that blocks until another thread sends */
	STEP_STRANGER,		/* a datagram from a third socket */
	STEP_POLL,
	STEP_SELECT,
	STEP_EPOLL_LEVEL,
	STEP_EPOLL_EDGE,
	STEP_EPOLL_CTL,
	STEP_INQ,
	STEP_OUTQ,
	STEP_ATMARK,
	STEP_NAME,
	STEP_ERROR,
	STEP_SETSOCKOPT,
	STEP_GETSOCKOPT,
	STEP_NONBLOCK,
	STEP_DUP,
	STEP_CLOSE_ALIAS,
	STEP_CONNECT,
	STEP_SHUTDOWN,
	STEP_CLOSE,
	STEP_RESET,
	STEP_CALLS
};

/* The first two are the ends of the pair. */
enum step_place {
	PLACE_STRANGER = 2,
	PLACE_CLOSED_PORT,
	PLACE_NONE,
};

struct step {
	enum step_call call;
	int end;
	int alias;
	bool raw;		/* by system call, past the library */
	bool patient;		/* a receive may wait until its timeout */
	int flags;
	unsigned int len;
	unsigned int parts;	/* of a vector, or messages of a batch */
	unsigned int option;	/* in sequence_options */
	int value;		/* an option's, an enum step_place, or the like */
	uint32_t salt;		/* picks the bytes, the cuts and the lesser arguments */
};

struct sequence_kind {
	int type;
	int family;
	enum link link;
};

struct sequence {
	struct sequence_kind kind;
	uint64_t seed;
	/* Asking where a session is has the module look at it, so only some sequences ask. */
	bool watched;
	/* The ends first talk for long enough to migrate and pair with default settings. */
	unsigned int warm_up;	/* turns of a byte each, before the first step */
	unsigned int count;
	struct step steps[SEQUENCE_STEPS];
};

/* All that a program could see of one step. */
struct step_result {
	int64_t ret;
	int32_t error;
	uint32_t flags;		/* of the message, or events */
	uint32_t value;		/* what the call stored: a length, an offset, an option */
	uint32_t bytes;		/* this and the next two are hashes */
	uint32_t address;
	uint32_t control;
	uint32_t sigpipes;
	uint32_t stalled;	/* the call hung, or what it sent never arrived */
};

struct sequence_tally {
	uint64_t calls;
	uint64_t watched;
	uint64_t migrated;	/* watched calls that found their socket migrated */
};

struct sequence_trace {
	struct sequence_tally tally;
	struct step_result results[SEQUENCE_STEPS];
};

struct sequence_option {
	const char *text;
	int level;
	int name;
	int type;		/* of the sockets to try it on; 0 is any */
	int family;		/* likewise */
	int values[3];
	bool brief;		/* keeps a session in the kernel, so is soon set to values[0] */
};

extern const struct sequence_option sequence_options[];
extern const unsigned int sequence_option_count;

static inline bool step_sends(const struct step *step)
{
	return step->call <= STEP_SENDFILE;
}

static inline bool step_receives(const struct step *step)
{
	return step->call >= STEP_READ && step->call <= STEP_RECVMMSG;
}

/* A number below @bound; advances @state. */
uint32_t sequence_random(uint64_t *state, uint32_t bound);
const char *sequence_call_name(enum step_call call);
void sequence_generate(struct sequence *seq, const struct sequence_kind *kind, uint64_t seed);

/* Two namespaces' worth of network for each enum link, tuned to answer at once. */
void sequence_networks_create(struct network nets[2]);

/* The settings with which a runner starts. */
enum sequence_mode {
	MODE_DEFAULT,
	MODE_PLAIN,	/* the module is out of reach */
	MODE_PACKETS,	/* --eager --no-shortcut */
	MODE_SHORTCUT,	/* --eager */
	MODE_ATTACHED,	/* the same, by an attachment and with no library */
};

/* A process that executes sequences. */
struct sequence_runner {
	pid_t pid;
	int channel;
	struct sequence_desk *desk;
};

void sequence_runner_start(struct sequence_runner *runner, const struct network nets[2], int cpu,
			   enum sequence_mode mode);
void sequence_runner_stop(struct sequence_runner *runner);
/* Call first in main(). In a runner it does not return. */
void sequence_runner_serve(void);
void sequence_runner_submit(struct sequence_runner *runner, const struct sequence *seq);
void sequence_runner_collect(struct sequence_runner *runner, struct sequence_trace *trace);

/* A sequence, and what it did in the oracle (0) and in the subject (1). */
struct sequence_trial {
	struct sequence seq;
	struct sequence_trace traces[2];
	unsigned int agreed;	/* steps before the first difference */
};

/* Runs trial->seq in both. False if they differ. */
bool sequence_compare(struct sequence_runner runners[2], struct sequence_trial *trial);
/* Replaces a failed trial with a smaller one that fails. */
void sequence_shrink(struct sequence_runner runners[2], struct sequence_trial *trial);
void sequence_print(const struct sequence_trial *trial);

#endif
