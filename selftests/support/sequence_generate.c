// SPDX-License-Identifier: GPL-2.0
/* From a seed to a sequence. */
#include "sequence.h"

#define STEPS_MIN	40
/* A session that has begun to end never migrates again, so endings keep to the last steps. */
#define ENDING_STEPS	16

static const struct {
	const char *name;
	unsigned int tcp, udp;	/* weights */
	bool ends;
} calls[STEP_CALLS] = {
	[STEP_WRITE] = { "write", 50, 50 },
	[STEP_WRITEV] = { "writev", 40, 40 },
	[STEP_SEND] = { "send", 60, 50 },
	[STEP_SENDTO] = { "sendto", 30, 50 },
	[STEP_SENDMSG] = { "sendmsg", 50, 50 },
	[STEP_SENDMMSG] = { "sendmmsg", 8, 10 },
	[STEP_SENDFILE] = { "sendfile", 16, 5 },
	[STEP_READ] = { "read", 60, 50 },
	[STEP_READV] = { "readv", 50, 50 },
	[STEP_RECV] = { "recv", 70, 60 },
	[STEP_RECVFROM] = { "recvfrom", 50, 70 },
	[STEP_RECVMSG] = { "recvmsg", 80, 110 },
	[STEP_RECVMMSG] = { "recvmmsg", 8, 12 },
	[STEP_BULK] = { "bulk", 1, 0 },
	[STEP_AWAIT] = { "await", 2, 2 },
	[STEP_STRANGER] = { "stranger", 0, 20 },
	[STEP_POLL] = { "poll", 50, 50 },
	[STEP_SELECT] = { "select", 15, 15 },
	[STEP_EPOLL_LEVEL] = { "epoll_wait(level)", 30, 30 },
	[STEP_EPOLL_EDGE] = { "epoll_wait(edge)", 80, 80 },
	[STEP_EPOLL_CTL] = { "epoll_ctl", 8, 8 },
	[STEP_INQ] = { "FIONREAD", 30, 30 },
	[STEP_OUTQ] = { "SIOCOUTQ", 10, 5 },
	[STEP_ATMARK] = { "SIOCATMARK", 10, 1 },
	[STEP_NAME] = { "getname", 5, 5 },
	[STEP_ERROR] = { "SO_ERROR", 8, 10 },
	[STEP_SETSOCKOPT] = { "setsockopt", 40, 40 },
	[STEP_GETSOCKOPT] = { "getsockopt", 10, 10 },
	[STEP_NONBLOCK] = { "O_NONBLOCK", 15, 15 },
	[STEP_DUP] = { "dup", 8, 8 },
	[STEP_CLOSE_ALIAS] = { "close(alias)", 8, 8 },
	[STEP_CONNECT] = { "connect", 0, 12 },
	[STEP_SHUTDOWN] = { "shutdown", 70, 30, true },
	[STEP_CLOSE] = { "close", 40, 50, true },
	[STEP_RESET] = { "reset", 25, 0, true },
};

/* The chances, in 256, of a flag on a receive and on a send. */
static const struct {
	int flag;
	unsigned int receive, send;
} chances[] = {
	{ MSG_DONTWAIT, 70, 70 },
	{ MSG_NOSIGNAL, 10, 90 },
	{ MSG_PEEK, 50, 0 },
	{ MSG_WAITALL, 40, 1 },
	{ MSG_TRUNC, 30, 0 },
	{ MSG_CMSG_CLOEXEC, 8, 0 },
	{ MSG_ERRQUEUE, 5, 0 },
	{ MSG_OOB, 6, 6 },
	{ MSG_MORE, 0, 30 },
	{ MSG_EOR, 0, 8 },
};

const char *sequence_call_name(enum step_call call)
{
	return calls[call].name;
}

/* A linear congruential generator, of which only the high bits are good. */
uint32_t sequence_random(uint64_t *state, uint32_t bound)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return ((*state >> 32) * bound) >> 32;
}

static enum step_call generate_call(uint64_t *rng, int type, bool may_end)
{
	for (;;) {
		enum step_call call = sequence_random(rng, STEP_CALLS);
		unsigned int weight = type == SOCK_STREAM ? calls[call].tcp : calls[call].udp;

		if (sequence_random(rng, 128) < weight && (may_end || !calls[call].ends))
			return call;
	}
}

static unsigned int generate_len(uint64_t *rng)
{
	/* Segments and MTUs of both families, a page, the first TX ring, the largest datagram. */
	static const unsigned int edges[] = { 1428, 1448, 1452, 1472, 2896, 4096, 32768, 65507 };
	unsigned int roll = sequence_random(rng, 100);

	if (roll < 3)
		return 0;
	if (roll < 35)
		return 1 + sequence_random(rng, 16);
	if (roll < 80)
		return 1 + sequence_random(rng, 600);
	if (roll < 94)
		return 1 + sequence_random(rng, 5000);
	if (roll < 99)
		return edges[sequence_random(rng, 8)] + sequence_random(rng, 3) - 1;
	return sequence_random(rng, SEQUENCE_LEN_MAX);
}

static int generate_flags(uint64_t *rng, bool send)
{
	int flags = 0;

	for (size_t i = 0; i < sizeof(chances) / sizeof(*chances); i++)
		if (sequence_random(rng, 256) < (send ? chances[i].send : chances[i].receive))
			flags |= chances[i].flag;
	return flags;
}

static void generate_data(uint64_t *rng, struct step *step)
{
	enum step_call call = step->call;

	step->len = generate_len(rng);
	step->parts = 1 + sequence_random(rng, SEQUENCE_PARTS);
	step->patient = !sequence_random(rng, 100);
	if ((call >= STEP_SEND && call <= STEP_SENDMMSG) ||
	    (call >= STEP_RECV && call <= STEP_RECVMMSG))
		step->flags = generate_flags(rng, step_sends(step));
}

static void generate_option(uint64_t *rng, const struct sequence_kind *kind, struct step *step)
{
	const struct sequence_option *option;

	do {
		step->option = sequence_random(rng, sequence_option_count);
		option = &sequence_options[step->option];
	} while ((option->type && option->type != kind->type) ||
		 (option->family && option->family != kind->family));
	step->value = option->values[sequence_random(rng, 3)];
}

/* Mostly the peer, or there would be little to receive. */
static int generate_place(uint64_t *rng, int end)
{
	return sequence_random(rng, 2) ? !end : (int)sequence_random(rng, PLACE_NONE + 1);
}

static void generate_step(uint64_t *rng, const struct sequence_kind *kind, bool may_end,
			  struct step *step)
{
	*step = (struct step) { .call = generate_call(rng, kind->type, may_end) };
	step->end = sequence_random(rng, 2);
	step->alias = sequence_random(rng, SEQUENCE_ALIASES);
	step->raw = !sequence_random(rng, step->call <= STEP_RECVMMSG ? 24 : 4);
	step->salt = sequence_random(rng, UINT32_MAX);
	if (step->call <= STEP_STRANGER)
		generate_data(rng, step);

	if (step->call == STEP_SETSOCKOPT || step->call == STEP_GETSOCKOPT)
		generate_option(rng, kind, step);
	else if (step->call == STEP_CONNECT ||
		 (step->call >= STEP_SENDTO && step->call <= STEP_SENDMMSG))
		step->value = generate_place(rng, step->end);
	else if (step->call == STEP_SHUTDOWN)
		step->value = sequence_random(rng, 3);
	else if (step->call == STEP_NONBLOCK)
		step->value = sequence_random(rng, 2);
}

/* Turns @step into the one that undoes it, if it is of a sort that should not last. */
static bool generate_undo(struct step *step)
{
	const struct sequence_option *option = &sequence_options[step->option];
	int before = step->value;

	if (step->call == STEP_CONNECT)
		step->value = !step->end;
	else if (step->call == STEP_SETSOCKOPT && option->brief)
		step->value = option->values[0];
	return step->value != before;
}

void sequence_generate(struct sequence *seq, const struct sequence_kind *kind, uint64_t seed)
{
	uint64_t rng = (seed * 64 + kind->type * 16 + kind->family + kind->link) *
		       0x9e3779b97f4a7c15ULL;
	struct step undo[SEQUENCE_STEPS];
	unsigned int undos = 0;

	seq->kind = *kind;
	seq->seed = seed;
	seq->watched = seed % 2;
	seq->count = STEPS_MIN + sequence_random(&rng, SEQUENCE_STEPS - STEPS_MIN + 1);
	for (unsigned int i = 0; i < seq->count; i++) {
		if (undos && !sequence_random(&rng, 12)) {
			seq->steps[i] = undo[--undos];
			continue;
		}
		generate_step(&rng, kind, i + ENDING_STEPS >= seq->count, &seq->steps[i]);
		undo[undos] = seq->steps[i];
		undos += generate_undo(&undo[undos]);
	}
}
