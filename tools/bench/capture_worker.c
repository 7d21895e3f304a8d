// SPDX-License-Identifier: MIT
/* One stack's trials. Every stack runs this same code, plain or preloaded. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/sock_diag.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "capture.h"
#include "process.h"
#include "tools/util.h"
#include "userlib/libsplitstack.h"

#define TUNED_BUFFER (12 << 20)
#define LIBRARY_RING (256 << 20)
#define PORT 7460
#define SILENCE_US 50000
#define ONE_THREAD_BATCHES 101
#define NS_PER_SECOND 1000000000
#define NS_PER_MS 1000000ULL

struct end {
	int fd;
	struct mmsghdr messages[CAPTURE_BATCH];
	struct iovec vectors[CAPTURE_BATCH];
	uint64_t data[CAPTURE_BATCH][CAPTURE_SIZE_MAX / sizeof(uint64_t) + 1];
};

struct worker {
	struct end sender;
	struct end receiver;
	struct capture_trial trial;
	struct capture_outcome outcome;
	uint64_t next;		/* the lowest sequence number that may yet come */
	uint64_t total;		/* what was sent, once all has been */
	pthread_barrier_t start;
	typeof(splitstack_query) *query;
};

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void end_prepare(struct end *end, size_t size)
{
	for (int i = 0; i < CAPTURE_BATCH; i++) {
		end->vectors[i] = (struct iovec){ end->data[i], size };
		end->messages[i].msg_hdr.msg_iov = &end->vectors[i];
		end->messages[i].msg_hdr.msg_iovlen = 1;
	}
}

static void batch_send(struct end *end, uint64_t first)
{
	for (int i = 0; i < CAPTURE_BATCH; i++)
		end->data[i][0] = first + i;
	if (sendmmsg(end->fd, end->messages, CAPTURE_BATCH, 0) != CAPTURE_BATCH)
		die("cannot send a whole batch: %m");
}

/* Returns how many datagrams came, or 0 after a time-out. */
static int batch_receive(struct worker *w)
{
	struct end *end = &w->receiver;
	int count = recvmmsg(end->fd, end->messages, CAPTURE_BATCH, MSG_WAITFORONE, NULL);

	if (count < 0 && errno != EAGAIN && errno != EINTR)
		die("cannot receive: %m");
	for (int i = 0; i < count; i++) {
		if (end->messages[i].msg_len != w->trial.size || end->data[i][0] < w->next)
			die("a datagram came cut, twice or out of order");
		w->next = end->data[i][0] + 1;
	}
	return count < 0 ? 0 : count;
}

static void *sender_run(void *worker)
{
	struct worker *w = worker;
	uint64_t start, now, sent = 0, busy = 0;

	process_pin(ROLE_CLIENT);
	pthread_barrier_wait(&w->start);
	start = clock_ns(CLOCK_MONOTONIC);
	for (uint64_t at = 0; at < w->trial.ms * NS_PER_MS; at = now) {
		bool due = !w->trial.rate || sent * NS_PER_SECOND / w->trial.rate <= at;

		if (due)
			batch_send(&w->sender, sent);
		now = clock_ns(CLOCK_MONOTONIC) - start;
		sent += due ? CAPTURE_BATCH : 0;
		busy += due ? now - at : 0;
	}
	w->outcome.send_ns = busy;
	__atomic_store_n(&w->total, sent, __ATOMIC_RELEASE);
	return NULL;
}

static void *receiver_run(void *worker)
{
	struct worker *w = worker;
	uint64_t start, cpu, total, received = 0, at = 0, length = w->trial.ms * NS_PER_MS;
	bool pause = w->trial.pause;
	int count;

	process_pin(ROLE_SERVER);
	pthread_barrier_wait(&w->start);
	start = clock_ns(CLOCK_MONOTONIC);
	cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	do {
		total = __atomic_load_n(&w->total, __ATOMIC_ACQUIRE);
		count = batch_receive(w);
		received += count;
		if (count)
			at = clock_ns(CLOCK_MONOTONIC) - start;
		if (pause && at >= length / 4) {
			usleep(CAPTURE_PAUSE_MS * 1000);
			pause = false;
		}
	} while (!total || (count && received < total));
	w->outcome.receive_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
	w->outcome.elapsed_ns = at > length ? at : length;
	w->outcome.received = received;
	w->outcome.sent = total;
	return NULL;
}

static void trial_run_threads(struct worker *w)
{
	pthread_t sender, receiver;

	if (pthread_create(&receiver, NULL, receiver_run, w) ||
	    pthread_create(&sender, NULL, sender_run, w))
		die("cannot start a thread");
	pthread_join(sender, NULL);
	pthread_join(receiver, NULL);
}

static int compare_times(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void trial_run_alone(struct worker *w)
{
	uint64_t times[ONE_THREAD_BATCHES];

	for (int i = 0; i < ONE_THREAD_BATCHES; i++) {
		uint64_t start = clock_ns(CLOCK_MONOTONIC);

		batch_send(&w->sender, w->outcome.sent);
		w->outcome.sent += CAPTURE_BATCH;
		while (w->outcome.received < w->outcome.sent) {
			int count = batch_receive(w);

			if (!count)
				die("a datagram was lost, though the buffer had room");
			w->outcome.received += count;
		}
		times[i] = clock_ns(CLOCK_MONOTONIC) - start;
	}
	qsort(times, ONE_THREAD_BATCHES, sizeof(*times), compare_times);
	w->outcome.median_ns = times[ONE_THREAD_BATCHES / 2];
}

static uint32_t worker_drops(const struct worker *w)
{
	uint32_t memory[SK_MEMINFO_VARS];

	if (getsockopt(w->receiver.fd, SOL_SOCKET, SO_MEMINFO, memory,
		       &(socklen_t){ sizeof(memory) }))
		die("cannot read a socket's drops: %m");
	return memory[SK_MEMINFO_DROPS];
}

static uint64_t worker_carried(const struct worker *w)
{
	struct splitstack_info info = {};

	if (w->query && w->query(w->receiver.fd, &info, sizeof(info)))
		die("cannot ask the library what it carried: %m");
	return info.rx_bytes;
}

static void trial_run(struct worker *w)
{
	uint64_t carried = worker_carried(w);
	uint32_t drops = worker_drops(w);

	end_prepare(&w->sender, w->trial.size);
	end_prepare(&w->receiver, CAPTURE_SIZE_MAX);
	w->outcome = (struct capture_outcome){};
	w->next = 0;
	w->total = 0;
	if (w->trial.one_thread)
		trial_run_alone(w);
	else
		trial_run_threads(w);
	w->outcome.counted = worker_drops(w) - drops;
	w->outcome.carried = (worker_carried(w) - carried) / w->trial.size;
}

static int socket_make(const char *namespace)
{
	int fd = -1;

	if (!setns((int)parse_number("the namespace", namespace, 0, INT_MAX), CLONE_NEWNET))
		fd = socket(AF_INET, SOCK_DGRAM, 0);
	if (fd < 0)
		die("cannot make a socket: %m");
	return fd;
}

static void worker_ask_for_ring(struct worker *w)
{
	typeof(splitstack_set) *set = dlsym(RTLD_DEFAULT, "splitstack_set");
	struct splitstack_info info;

	w->query = dlsym(RTLD_DEFAULT, "splitstack_query");
	if (!set || !w->query)
		die("the library did not load in a worker");
	if (set(w->receiver.fd, SPLITSTACK_OPTION_RX_RING, LIBRARY_RING) ||
	    w->query(w->receiver.fd, &info, sizeof(info)) || !info.migrated)
		die("cannot have a ring of %d MiB; see the module's limits", LIBRARY_RING >> 20);
}

/* The receiver is unconnected, as most are. */
static void worker_connect(struct worker *w, enum capture_stack stack)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	struct timeval silence = { .tv_usec = SILENCE_US };
	int fd = w->receiver.fd, buffer = TUNED_BUFFER;

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &silence, sizeof(silence)) ||
	    (stack == CAPTURE_TUNED &&
	     setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer, sizeof(buffer))) ||
	    bind(fd, &address, sizeof(address)))
		die("cannot set up the receiver: %m");
	if (stack == CAPTURE_LIBRARY)
		worker_ask_for_ring(w);
	inet_pton(AF_INET, "192.0.2.2", &address.sin_addr);
	if (connect(w->sender.fd, &address, sizeof(address)))
		die("cannot set up the sender: %m");
}

/* Trials come on standard input, which is a socket, and their outcomes go back on it. */
int capture_worker_main(int argc, char **argv)
{
	static struct worker w;

	if (argc != 4)
		die_usage("capture-worker is for 'splitstack bench capture' to run");
	w.sender.fd = socket_make(argv[2]);
	w.receiver.fd = socket_make(argv[3]);
	worker_connect(&w, parse_number("the stack", argv[1], 0, CAPTURE_STACKS - 1));
	pthread_barrier_init(&w.start, NULL, 2);
	while (read(STDIN_FILENO, &w.trial, sizeof(w.trial)) == sizeof(w.trial)) {
		trial_run(&w);
		if (write(STDIN_FILENO, &w.outcome, sizeof(w.outcome)) < 0)
			die("cannot report a trial: %m");
	}
	return EXIT_SUCCESS;
}
