// SPDX-License-Identifier: MIT
/* A worker of the benchmark: carries out requests on one stack until its channel closes. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "userlib/libsplitstack.h"

#include "control.h"
#include "process.h"
#include "tools/attachment.h"
#include "tools/commands.h"
#include "tools/device.h"
#include "tools/settings.h"
#include "tools/util.h"
#include "traffic.h"

struct worker {
	struct worker_config config;
	struct traffic traffic;
	enum operation last;
	int home;			/* its network namespace */
	int device;
	unsigned int rounds;		/* of this case */
	uint64_t carried_before;	/* this round */
	typeof(splitstack_query) *query;
};

static const struct bench_stack *worker_stack(const struct worker *worker)
{
	return &bench_stacks[worker->config.stack];
}

/* The loader skips a library that it cannot preload, and /etc/ld.so.preload can add one. */
static void worker_find_library(struct worker *worker)
{
	bool preloaded = worker_stack(worker)->preloaded;

	worker->query = dlsym(RTLD_DEFAULT, "splitstack_query");
	if (preloaded && !worker->query)
		die("libsplitstack.so was not preloaded, so there is nothing to compare");
	if (!preloaded && worker->query)
		die("cannot measure kernel sockets: libsplitstack.so is in every process");
	if (worker->config.stack == STACK_ZERO_COPY)
		zerocopy_init();
	if (worker_stack(worker)->pairs || worker_stack(worker)->attached)
		worker->device = device_require(NULL);
}

/* For a stack that pairs, bytes sent as packets do not count as carried. */
static uint64_t worker_listed_bytes(const struct worker *worker, int fd)
{
	struct splitstack_session session = {};
	struct splitstack_list list = {
		.choice.flags = SPLITSTACK_CHOOSE_EVERYWHERE,
		.sessions = (uintptr_t)&session,
		.size = sizeof(session),
		.capacity = 1,
	};
	socklen_t length = sizeof(list.choice.cookie);

	if (getsockopt(fd, SOL_SOCKET, SO_COOKIE, &list.choice.cookie, &length))
		die("cannot identify a socket: %m");
	device_ask(worker->device, SPLITSTACK_IOC_LIST, &list, "describe a session");
	return worker_stack(worker)->pairs ? session.shortcut_bytes :
					     session.tx_bytes + session.rx_bytes;
}

static uint64_t worker_carried_at(const struct worker *worker, const struct bench_socket *end)
{
	struct splitstack_info info = {};

	if (end->fd < 0)
		return 0;
	if (worker_stack(worker)->pairs || worker_stack(worker)->attached)
		return worker_listed_bytes(worker, end->fd);
	if (worker->query && worker->query(end->fd, &info, sizeof(info)))
		die("cannot ask the library what it carried: %m");
	return info.tx_bytes + info.rx_bytes;
}

static uint64_t worker_carried(const struct worker *worker)
{
	return worker_carried_at(worker, &worker->traffic.client) +
	       worker_carried_at(worker, &worker->traffic.server);
}

/* One that drives both ends sets up the server's from inside the server's namespace. */
static void worker_visit(const struct worker *worker, int namespace)
{
	if (worker->config.role == ROLE_BOTH && setns(namespace, CLONE_NEWNET))
		die("cannot enter a network namespace: %m");
}

static uint16_t worker_open(struct worker *worker, const struct bench_case *what)
{
	union address server = address_parse(worker->config.server_address, worker->config.port);
	union address client = address_parse(worker->config.client_address, 0);
	struct traffic *traffic = &worker->traffic;
	uint16_t port = 0;

	socket_close(&traffic->client);
	socket_close(&traffic->server);
	traffic->what = *what;
	traffic->sequence = 0;
	worker->rounds = 0;
	traffic->lost_in_a_row = 0;
	worker_visit(worker, worker->config.server_namespace);
	if (worker->config.role != ROLE_CLIENT)
		port = socket_open(&traffic->server, what, &server, true);
	worker_visit(worker, worker->home);
	if (worker->config.role != ROLE_SERVER)
		port = socket_open(&traffic->client, what, &client, false);
	return port;
}

static void worker_connect(struct worker *worker, uint16_t client_port)
{
	union address server = address_parse(worker->config.server_address, worker->config.port);
	union address client = address_parse(worker->config.client_address, client_port);

	if (worker->config.role != ROLE_SERVER)
		socket_join(&worker->traffic.client, &server);
	worker_visit(worker, worker->config.server_namespace);
	if (worker->config.role != ROLE_CLIENT)
		socket_join(&worker->traffic.server, &client);
	worker_visit(worker, worker->home);
}

static void worker_reply(const struct worker *worker, const struct bench_reply *reply,
			 const uint64_t *samples)
{
	int error = control_send_reply(worker->config.channel, reply, samples);

	if (error)
		die("lost the benchmark's client: %s", control_strerror(error));
}

/* Its sockets are busy by now, so this finds them with no wait for a sweep. */
static void worker_attach(const struct worker *worker)
{
	struct splitstack_attachment self = {
		.target = SPLITSTACK_TARGET_PROCESS,
		.pid = getpid(),
	};

	settings_check();
	errno = attachment_add(worker->device, &self);
	if (errno)
		die("cannot attach a worker: %m");
}

static void worker_round(struct worker *worker, unsigned int trips)
{
	struct traffic *traffic = &worker->traffic;
	uint64_t samples[BENCH_ROUND_TRIPS];
	struct bench_reply reply = {};

	if (worker->rounds++ == 1 && worker_stack(worker)->attached)
		worker_attach(worker);
	worker->carried_before = worker_carried(worker);
	traffic->client.moved = 0;
	traffic->server.moved = 0;
	traffic->lost = 0;
	if (worker->config.role == ROLE_SERVER) {
		worker_reply(worker, &reply, NULL);
		traffic_serve(traffic, trips, worker->config.channel);
	} else {
		reply.samples = traffic_drive(traffic, trips, samples);
		worker_reply(worker, &reply, samples);
	}
}

static bool worker_accepts(const struct worker *worker, const struct bench_request *request)
{
	switch (request->operation) {
	case OPERATION_OPEN:
		return (request->what.mode == MODE_ONE_THREAD) ==
		       (worker->config.role == ROLE_BOTH);
	case OPERATION_CONNECT:
		return worker->last == OPERATION_OPEN && request->port;
	case OPERATION_ROUND:
		return (worker->last == OPERATION_CONNECT || worker->last == OPERATION_TOTALS) &&
		       request->trips;
	case OPERATION_TOTALS:
		return worker->last == OPERATION_ROUND;
	default:
		return false;
	}
}

static void worker_handle(struct worker *worker, const struct bench_request *request)
{
	struct bench_reply reply = {};

	switch (request->operation) {
	case OPERATION_OPEN:
		reply.port = worker_open(worker, &request->what);
		break;
	case OPERATION_CONNECT:
		worker_connect(worker, request->port);
		break;
	case OPERATION_ROUND:
		worker_round(worker, request->trips);
		return;
	default:
		reply.lost = worker->traffic.lost;
		reply.moved = worker->traffic.client.moved + worker->traffic.server.moved;
		reply.carried = worker_carried(worker) - worker->carried_before;
	}
	worker_reply(worker, &reply, NULL);
}

int bench_worker_main(int argc, char **argv)
{
	struct worker worker = { .traffic = { .client.fd = -1, .server.fd = -1 } };
	struct bench_request request;
	int error;

	process_parse_config(&worker.config, argc, argv);
	worker.traffic.client.stack = worker.config.stack;
	worker.traffic.server.stack = worker.config.stack;
	worker.traffic.client.link = worker.config.links[ROLE_CLIENT];
	worker.traffic.server.link = worker.config.links[ROLE_SERVER];
	worker.home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	worker_find_library(&worker);
	signal(SIGPIPE, SIG_IGN);
	ticker_init();
	traffic_init();
	while (!(error = control_receive_request(worker.config.channel, &request))) {
		if (!worker_accepts(&worker, &request))
			die("the benchmark's client made a request out of sequence");
		ticker_start();
		worker_handle(&worker, &request);
		ticker_stop();
		worker.last = request.operation;
	}
	if (error != -EPIPE)
		die("lost the benchmark's client: %s", control_strerror(error));
	return EXIT_SUCCESS;
}
