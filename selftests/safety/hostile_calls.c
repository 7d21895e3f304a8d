// SPDX-License-Identifier: GPL-2.0
/*
 * Every socket call, in every state of a socket that has migrated, under each limit.
 * What most calls answer is for differential.c to judge. Here the kernel must
 * survive them, and the runner fails the test if it warns or the module stays.
 *
 * A run makes one in SPLITSTACK_HOSTILE_STRIDE of the combinations, but every plain accept.
 * With 3, each has one of the three families. SPLITSTACK_TEST_SEED picks which.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/checked.h"
#include "selftests/support/hostile_limit.h"
#include "selftests/support/hostile_state.h"
#include "selftests/support/knob.h"
#include "selftests/support/withheld.h"

#define STRIDE		3
#define STRIDE_DEBUG	31	/* a kernel that injects faults has slow checks too */
#define STRIDE_MEMORY	10	/* times as long: a full cgroup logs each refusal at length */
#define CALLS_MAX	128
#define STATES_MAX	32
#define FAULTS_MAX	16	/* in one call */
#define PATIENCE	120
#define TIME_LIMIT	3000
#define STACK_SIZE	(256 << 10)
#define PAGE		4096

/*
 * The process that makes the calls, without privilege. It has the test's memory and
 * descriptors, but limits of its own. The two take turns on one CPU.
 */
struct caller {
	pid_t pid;
	enum hostile_limit limit;
	sem_t asked;
	sem_t answered;
	const struct hostile_call *call;
	const struct hostile_socket *socket;
	int nth;		/* allocation to fail, or 0 */
	bool has_failed;	/* it was reached */
	int error;
};

struct sweep {
	struct caller caller;
	unsigned int stride;
	unsigned long calls;
	unsigned long faults;
	unsigned long refused;			/* accepts, for the limit */
	unsigned long surprises;
	unsigned long successes[CALLS_MAX];
	unsigned long tried[STATES_MAX];
	unsigned long met[STATES_MAX];		/* calls that surely found the state */
};

/* A real-time thread keeps the module's workers off its CPU, and so a session frozen. */
static void cpu_hold(bool hold)
{
	struct sched_param param = { .sched_priority = hold };

	if (sched_setscheduler(0, hold ? SCHED_FIFO : SCHED_OTHER, &param))
		err(1, "sched_setscheduler");
}

static void cpu_pin(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "sched_setaffinity");
}

static int caller_serve(void *arg)
{
	struct caller *c = arg;

	cpu_hold(true);
	hostile_limit_enter(c->limit);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		sem_post(&c->answered);
		while (sem_wait(&c->asked))
			;
		if (c->nth)
			hostile_fault_arm(c->nth);
		c->error = hostile_call_make(c->call, c->socket);
		c->has_failed = c->nth && hostile_fault_disarm();
	}
	return 0;
}

static void caller_await(struct caller *c)
{
	struct timespec deadline = { .tv_sec = time(NULL) + PATIENCE };

	if (sem_timedwait(&c->answered, &deadline))
		errx(1, "the caller did not return from %s", c->call ? c->call->name : "its start");
}

static void caller_start(struct caller *c, enum hostile_limit limit)
{
	static char stack[STACK_SIZE] __attribute__((aligned(16)));

	c->limit = limit;
	sem_init(&c->asked, 0, 0);
	sem_init(&c->answered, 0, 0);
	c->pid = clone(caller_serve, stack + sizeof(stack), CLONE_VM | CLONE_FILES | SIGCHLD, c);
	if (c->pid < 0)
		err(1, "clone");
	caller_await(c);
}

static void caller_ask(struct caller *c, const struct hostile_call *call,
		       const struct hostile_subject *s, int nth)
{
	c->call = call;
	c->socket = &s->socket;
	c->nth = nth;
	sem_post(&c->asked);
	caller_await(c);
}

static void sweep_note(struct sweep *w, const char *state, const struct hostile_subject *s)
{
	const struct caller *c = &w->caller;
	int expected = hostile_limit_error(c->limit);

	w->calls++;
	w->faults += c->has_failed;
	w->successes[c->call - hostile_calls] += !c->error;
	if (!hostile_call_accepts(c->call))
		return;
	w->refused += c->error == (expected ?: ENOMEM) || c->error == ENFILE;
	if (!expected || c->error == expected)
		return;
	w->surprises++;
	printf("# %s, on a socket of type %d and family %d that is %s: %s\n", c->call->name,
	       s->type, s->family, state, strerror(c->error));
}

/* Returns whether the socket is known to be in the state. */
static bool state_enter(const struct hostile_state *state, struct hostile_subject *s)
{
	uint64_t recalls;

	hostile_subject_open(s, s->type, s->family);
	if (!(state->traits & HOSTILE_FROZEN)) {
		hostile_subject_migrate(s);
		state->enter(s);
		return state->traits & HOSTILE_LIVE ? socket_info(s->socket.fd).migrated :
						      !socket_info(s->socket.fd).migrated;
	}
	cpu_hold(true);
	hostile_subject_migrate(s);
	recalls = hostile_state_stats().recalls;
	state->enter(s);
	return hostile_state_stats().recalls == recalls;
}

static bool state_survives(const struct hostile_state *state, const struct hostile_subject *s,
			   const struct hostile_call *call)
{
	if ((call->traits & HOSTILE_LASTS) || (state->traits & HOSTILE_FROZEN))
		return false;
	if (state->traits & HOSTILE_LIVE)
		return socket_info(s->socket.fd).migrated;
	return !(state->traits & HOSTILE_TAKEN) || !hostile_call_accepts(call);
}

/* Opens the subject if the last call has spoilt it. */
static void sweep_call(struct sweep *w, const struct hostile_state *state,
		       struct hostile_subject *s, const struct hostile_call *call, int nth)
{
	w->tried[state - hostile_states]++;
	w->met[state - hostile_states] += s->socket.fd >= 0 || state_enter(state, s);
	caller_ask(&w->caller, call, s, nth);
	if (state->traits & HOSTILE_FROZEN)
		cpu_hold(false);
	sweep_note(w, state->name, s);
	if (!state_survives(state, s, call))
		hostile_subject_close(s);
}

static bool sweep_takes(const struct sweep *w, const struct hostile_call *call, size_t place)
{
	if (call == hostile_calls)
		return true;
	return (call - hostile_calls + place + w->caller.limit + checked_seed()) % w->stride == 0;
}

static void sweep_state(struct sweep *w, const struct hostile_state *state, int type,
			enum hostile_family family)
{
	struct hostile_subject s = { .socket.fd = -1, .type = type, .family = family };
	size_t place = ((state - hostile_states) * 2 + type) * HOSTILE_FAMILIES + family;

	for (size_t i = 0; i < hostile_call_count; i++) {
		int nth = w->caller.limit == HOSTILE_FAULTS;

		/* A state that has but one family takes the turns of all. */
		if (!sweep_takes(w, &hostile_calls[i], place) &&
		    !((state->traits & HOSTILE_NEEDS_ADDRFORM) && w->stride == STRIDE))
			continue;
		do
			sweep_call(w, state, &s, &hostile_calls[i], nth);
		while (w->caller.has_failed && nth++ < FAULTS_MAX);
	}
	if (s.socket.fd >= 0)
		hostile_subject_close(&s);
}

static void sweep_run(struct sweep *w)
{
	for (size_t i = 0; i < hostile_state_count; i++)
		for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++)
			for (int family = 0; family < HOSTILE_FAMILIES; family++)
				if (hostile_state_applies(&hostile_states[i], type, family))
					sweep_state(w, &hostile_states[i], type, family);
}

static void sweep_begin(struct sweep *w, enum hostile_limit limit)
{
	bool is_debug = knob_kernel_is_debug();

	if (hostile_call_count > CALLS_MAX || hostile_state_count > STATES_MAX)
		errx(1, "the tables have outgrown the counters");
	w->stride = checked_setting("SPLITSTACK_HOSTILE_STRIDE", is_debug ? STRIDE_DEBUG : STRIDE);
	if (limit == HOSTILE_NO_MEMORY && is_debug)
		limit = HOSTILE_FAULTS;
	if (limit == HOSTILE_NO_MEMORY)
		w->stride *= STRIDE_MEMORY;
	signal(SIGPIPE, SIG_IGN);
	hostile_state_prepare();
	hostile_call_prepare();
	hostile_limit_begin(limit);
	cpu_pin();
	caller_start(&w->caller, limit);
}

static void sweep_end(struct sweep *w)
{
	kill(w->caller.pid, SIGKILL);
	waitpid(w->caller.pid, NULL, 0);
	hostile_limit_end(w->caller.limit);
}

FIXTURE(calls) {
	struct sweep sweep;
};

FIXTURE_VARIANT(calls) {
	enum hostile_limit limit;
};

FIXTURE_VARIANT_ADD(calls, unlimited) { HOSTILE_UNLIMITED };
FIXTURE_VARIANT_ADD(calls, no_files) { HOSTILE_NO_FILES };
FIXTURE_VARIANT_ADD(calls, no_network) { HOSTILE_NO_NETWORK };
FIXTURE_VARIANT_ADD(calls, no_descriptors) { HOSTILE_NO_DESCRIPTORS };
FIXTURE_VARIANT_ADD(calls, no_memory) { HOSTILE_NO_MEMORY };

FIXTURE_SETUP(calls)
{
	sweep_begin(&self->sweep, variant->limit);
}

FIXTURE_TEARDOWN(calls)
{
	sweep_end(&self->sweep);
}

TEST_F_TIMEOUT(calls, in_every_state, TIME_LIMIT)
{
	struct sweep *w = &self->sweep;
	time_t start = time(NULL);

	sweep_run(w);
	printf("# %lu calls in %ld s; %lu accepts refused, %lu allocations failed\n", w->calls,
	       time(NULL) - start, w->refused, w->faults);

	EXPECT_EQ(0, w->surprises);
	EXPECT_EQ(variant->limit != HOSTILE_UNLIMITED, w->refused > 0);
	for (size_t i = 0; i < hostile_state_count; i++) {
		if (variant->limit == HOSTILE_UNLIMITED &&
		    (hostile_states[i].traits & hostile_state_lacking()))
			printf("# on this kernel no socket is %s\n", hostile_states[i].name);
		EXPECT_GE(2 * w->met[i], w->tried[i])
			TH_LOG("too few sockets were %s", hostile_states[i].name);
	}
	for (size_t i = 0; i < hostile_call_count; i++) {
		if (variant->limit != HOSTILE_UNLIMITED || w->stride > STRIDE)
			break;
		EXPECT_TRUE(w->successes[i] || (hostile_calls[i].traits & HOSTILE_RARE))
			TH_LOG("%s never succeeded", hostile_calls[i].name);
	}
	EXPECT_TRUE(EVENTUALLY(!hostile_state_stats().sessions));
	EXPECT_EQ(0, hostile_state_stats().resets);
}

/* An option that replaces the socket's operations. */
struct conversion {
	int type;
	int level;
	int name;
	unsigned int needs;
	union {
		char text[sizeof(int)];
		int number;
	} value;
};

static const struct conversion conversions[] = {
	{ SOCK_STREAM, SOL_TCP, TCP_ULP, HOSTILE_NEEDS_TLS, { .text = "tls" } },
	{ SOCK_STREAM, SOL_IPV6, IPV6_ADDRFORM, HOSTILE_NEEDS_ADDRFORM, { .number = AF_INET } },
	{ SOCK_DGRAM, SOL_IPV6, IPV6_ADDRFORM, HOSTILE_NEEDS_ADDRFORM, { .number = AF_INET } },
};

/* A thread that is past the socket's old operations, and waits for its option's value. */
struct stray {
	struct hostile_subject subject;
	const struct hostile_call *call;
	const struct conversion *conversion;
	pthread_t thread;
	const void *value;
	long result;
};

static void *stray_convert(void *arg)
{
	struct stray *s = arg;

	s->result = syscall(SYS_setsockopt, s->subject.socket.fd, s->conversion->level,
			    s->conversion->name, s->value, sizeof(int));
	return NULL;
}

static void stray_start(struct stray *s, int faults)
{
	struct uffd_msg fault;

	hostile_subject_open(&s->subject, s->conversion->type, HOSTILE_MAPPED);
	if (pthread_create(&s->thread, NULL, stray_convert, s) ||
	    read(faults, &fault, sizeof(fault)) != sizeof(fault))
		err(1, "start a stray caller");
	/* It is refused, and begins the grace period that all the strays then share. */
	splitstack_migrate(s->subject.socket.fd);
}

/* Migrates sockets that are each about to be converted. Returns how many there are. */
static size_t strays_start(const struct sweep *w, struct stray *strays,
			   const struct conversion *conversion, int *faults)
{
	char *pages = mmap(NULL, CALLS_MAX * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t count = 0;

	*faults = pages_withhold(pages, CALLS_MAX);
	for (size_t i = 0; i < hostile_call_count; i++) {
		if (w->stride > STRIDE && !sweep_takes(w, &hostile_calls[i], 0))
			continue;
		strays[count] = (struct stray) {
			.call = &hostile_calls[i],
			.conversion = conversion,
			.value = pages + count * PAGE,
		};
		stray_start(&strays[count++], *faults);
	}
	for (size_t i = 0; i < count; i++)
		hostile_subject_migrate(&strays[i].subject);
	return count;
}

/* No trap sees the call or the close, so the import finds a socket that is dead. */
static void strays_try(struct __test_metadata *_metadata, struct sweep *w,
		       const struct conversion *conversion)
{
	static struct stray strays[CALLS_MAX];
	size_t count, migrated = 0;
	int faults;

	count = strays_start(w, strays, conversion, &faults);
	for (size_t i = 0; i < count; i++) {
		struct hostile_subject *s = &strays[i].subject;

		/* One at a time, as the watchdog soon recalls a socket that has been converted. */
		page_supply(faults, strays[i].value, conversion->value.number);
		pthread_join(strays[i].thread, NULL);
		ASSERT_EQ(0, strays[i].result);
		migrated += listing_find(s->socket.fd).migrated;
		cpu_hold(true);
		caller_ask(&w->caller, strays[i].call, s, 0);
		syscall(SYS_close, s->socket.fd);
		cpu_hold(false);
		close(s->peer);
	}
	close(faults);
	printf("# %zu of %zu converted sockets were still migrated\n", migrated, count);
	EXPECT_GT(migrated, 0);
	EXPECT_TRUE(EVENTUALLY(!hostile_state_stats().sessions));
}

FIXTURE(strays) {
	struct sweep sweep;
};

FIXTURE_SETUP(strays)
{
	sweep_begin(&self->sweep, HOSTILE_UNLIMITED);
}

FIXTURE_TEARDOWN(strays)
{
	sweep_end(&self->sweep);
}

TEST_F_TIMEOUT(strays, convert_migrated_sockets, TIME_LIMIT)
{
	for (size_t i = 0; i < ARRAY_SIZE(conversions); i++)
		if (!(conversions[i].needs & hostile_state_lacking()))
			strays_try(_metadata, &self->sweep, &conversions[i]);
}

TEST_HARNESS_MAIN
