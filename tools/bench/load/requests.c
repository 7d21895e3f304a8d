// SPDX-License-Identifier: MIT
/*
 * A load for "make bench": one thread drives both ends of some TCP connections with epoll. It
 * knows nothing of splitstack, and is run once as it is and once with the library preloaded.
 *
 * In a round, each connection makes one request and reads the reply.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "tools/util.h"

#define READ_SIZE (64 << 10)
#define MESSAGE_MAX (64 << 20)
#define EVENTS_MAX 64
#define STALL_MS 30000
/* Long enough for the kernel to free what was closed. */
#define SETTLE_MS 100

static const char usage[] =
	"Usage: bench-requests [OPTION]...\n"
	"Print the nanoseconds that a request keeps this host's only CPU busy, the part of them\n"
	"in this process, the bytes of payload in the whole run, and the bytes of the host's\n"
	"memory that each socket holds after the last round. For root.\n"
	"\n"
	"  --request BYTES    the size of a request (default 100)\n"
	"  --reply BYTES      the size of a reply (default 100)\n"
	"  --sendfile BYTES   follow each reply with this much of a file\n"
	"  --connections N    open at once (default 1)\n"
	"  --rounds N         count this many requests on each (default 1000)\n"
	"  --warm-up N        after this many that are not counted (default 0)\n"
	"  --lifetime N       close and connect again after every N rounds, and count that too\n"
	"  --burst N          pause after every N rounds\n"
	"  --pause MSEC       for this long (default 6000)\n"
	"  --edge             use EPOLLET, and read until EAGAIN\n"
	"  --udp              use one pair of connected UDP sockets\n"
	"  --tasks            count only while some task runs, so no interrupt of an idle CPU;\n"
	"                     Linux 7.3 needs this, as it does not give its exact idle time\n"
	"  --linger MSEC      keep the connections open for this long after the last round\n"
	"  --port N           the server's (default: any)\n"
	"  --address IPV4     the server's (default 127.0.0.1)\n"
	"  --client FILE      the clients' network namespace (default: the server's)\n";

static struct {
	unsigned int request, reply, file_size;
	unsigned int connections, rounds, warm_up, lifetime, burst, pause_ms, linger_ms, port;
	bool edge, udp, tasks;
	const char *address, *client;
} options = {
	.request = 100, .reply = 100, .connections = 1, .rounds = 1000, .pause_ms = 6000,
	.address = "127.0.0.1",
};

struct end {
	int fd;
	bool is_server;
	bool awaits_room;	/* EPOLLOUT is set */
	size_t unread;		/* of the message that is coming */
	size_t unwritten;
	size_t file_unsent;
};

/* The process's own time leaves out the timers and kernel threads that work for it. */
struct clocks {
	long long busy_ns, process_ns;
};

static struct sockaddr_in server_address = { .sin_family = AF_INET };
static int listener, poller, file;
static struct end *clients, *servers;
static char *message;
/* Replies, or closes, that the event loop has yet to see. */
static unsigned int outstanding;

static long check(long result, const char *call)
{
	if (result < 0)
		die("%s failed: %m", call);
	return result;
}

static long long clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* /proc/stat has the same figure, but only in hundredths of a second. */
static long long idle_ns(void)
{
	FILE *timers = fopen("/proc/timer_list", "re");
	char line[256];

	if (!timers)
		die("cannot read /proc/timer_list: %m");
	while (fgets(line, sizeof(line), timers)) {
		if (strstr(line, ".idle_sleeptime")) {
			fclose(timers);
			return strtoll(strchr(line, ':') + 1, NULL, 10);
		}
	}
	die("/proc/timer_list does not give the idle time; see --tasks");
}

/* The scheduler adds a task's turn to this sum when the turn ends, so this one sleeps first. */
static long long tasks_ns(void)
{
	FILE *stats = fopen("/proc/schedstat", "re");
	char line[256], ran[32];

	if (!stats)
		die("cannot read /proc/schedstat: %m");
	usleep(1);
	while (fgets(line, sizeof(line), stats)) {
		if (sscanf(line, "cpu0 %*s %*s %*s %*s %*s %*s %31s", ran) == 1) {
			fclose(stats);
			return strtoll(ran, NULL, 10);
		}
	}
	die("/proc/schedstat does not give the tasks' time");
}

/* MemFree would miss the pages on the CPU's own lists, which can be megabytes. */
static long long free_bytes(void)
{
	FILE *zones = fopen("/proc/zoneinfo", "re");
	long long pages = 0;
	char line[256];

	if (!zones)
		die("cannot read /proc/zoneinfo: %m");
	while (fgets(line, sizeof(line), zones))
		if (strstr(line, " pages free ") || strstr(line, " count: "))
			pages += strtoll(line + strcspn(line, "0123456789"), NULL, 10);
	fclose(zones);
	return pages * getpagesize();
}

/* Reading the idle time is slow, so both of these do it outside the span. */
static struct clocks clocks_start(void)
{
	long long idle = options.tasks ? 0 : idle_ns();

	return (struct clocks){
		.busy_ns = options.tasks ? tasks_ns() : clock_ns(CLOCK_MONOTONIC) - idle,
		.process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID),
	};
}

static struct clocks clocks_since(struct clocks start)
{
	struct clocks span = {
		.busy_ns = (options.tasks ? tasks_ns() : clock_ns(CLOCK_MONOTONIC)) - start.busy_ns,
		.process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start.process_ns,
	};

	if (!options.tasks)
		span.busy_ns -= idle_ns();
	return span;
}

static void sleep_ms(unsigned int ms)
{
	struct timespec length = { .tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000L };

	check(nanosleep(&length, NULL), "nanosleep");
}

/* What the host does anyway during the pauses, measured while there is no connection. */
static long long background_ns(void)
{
	unsigned int pauses = options.burst ? options.rounds / options.burst : 0;
	struct clocks start;

	if (!pauses)
		return 0;
	start = clocks_start();
	while (pauses--)
		sleep_ms(options.pause_ms);
	return clocks_since(start).busy_ns;
}

static size_t end_incoming_size(const struct end *end)
{
	return end->is_server ? options.request : options.reply + options.file_size;
}

static void end_watch(struct end *end, int operation)
{
	struct epoll_event event = {
		.events = EPOLLIN | (end->awaits_room ? EPOLLOUT : 0) |
			  (options.edge ? EPOLLET : 0),
		.data.ptr = end,
	};

	check(epoll_ctl(poller, operation, end->fd, &event), "epoll_ctl");
}

static void end_open(struct end *end, int fd, bool is_server)
{
	int on = 1;

	*end = (struct end){ .fd = fd, .is_server = is_server };
	end->unread = end_incoming_size(end);
	if (!options.udp)
		check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "setsockopt");
	end_watch(end, EPOLL_CTL_ADD);
}

/* Takes what a call has sent off @left, and says whether that was all. */
static bool sent_all(size_t *left, ssize_t sent)
{
	if (sent >= 0 || errno != EAGAIN)
		*left -= check(sent, "sending");
	return !*left;
}

static bool end_send(struct end *end)
{
	off_t offset = (off_t)(options.file_size - end->file_unsent);
	size_t size = end->is_server ? options.reply : options.request;
	const char *rest = message + size - end->unwritten;

	if (end->unwritten && !sent_all(&end->unwritten, write(end->fd, rest, end->unwritten)))
		return false;
	return !end->file_unsent ||
	       sent_all(&end->file_unsent, sendfile(end->fd, file, &offset, end->file_unsent));
}

static void end_flush(struct end *end)
{
	bool is_full = !end_send(end);

	if (is_full != end->awaits_room) {
		end->awaits_room = is_full;
		end_watch(end, EPOLL_CTL_MOD);
	}
}

static void end_consume(struct end *end, size_t length)
{
	if (length > end->unread)
		die("read %zu bytes where %zu were due", length, end->unread);
	end->unread -= length;
	if (end->unread)
		return;
	end->unread = end_incoming_size(end);
	if (end->is_server) {
		end->unwritten = options.reply;
		end->file_unsent = options.file_size;
		end_flush(end);
	} else {
		outstanding--;
	}
}

static void end_read(struct end *end)
{
	static char buffer[READ_SIZE] __attribute__((__aligned__(4096)));

	do {
		ssize_t length = read(end->fd, buffer, sizeof(buffer));

		if (length < 0 && errno == EAGAIN)
			return;
		if (!check(length, "read")) {
			if (!end->is_server || clients[end - servers].fd >= 0)
				die("a connection ended early");
			close(end->fd);
			outstanding--;
			return;
		}
		end_consume(end, length);
	} while (options.edge);
}

/* Runs until every connection has had its reply, or has closed. */
static void events_serve(void)
{
	struct epoll_event events[EVENTS_MAX];

	for (outstanding = options.connections; outstanding;) {
		long count = check(epoll_wait(poller, events, EVENTS_MAX, STALL_MS), "epoll_wait");

		if (!count)
			die("%u connections have stalled", outstanding);
		for (long i = 0; i < count; i++) {
			if (events[i].events & EPOLLOUT)
				end_flush(events[i].data.ptr);
			if (events[i].events & ~EPOLLOUT)
				end_read(events[i].data.ptr);
		}
	}
}

/* The socket that would have listened is the server's end. */
static void datagrams_open(void)
{
	int fd = (int)check(socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0), "socket");
	struct sockaddr_in address;
	socklen_t length = sizeof(address);

	check(connect(fd, (struct sockaddr *)&server_address, length), "connect");
	check(getsockname(fd, (struct sockaddr *)&address, &length), "getsockname");
	check(connect(listener, (struct sockaddr *)&address, length), "connect");
	end_open(servers, listener, true);
	end_open(clients, fd, false);
}

static void connections_open(void)
{
	for (unsigned int i = 0; i < options.connections; i++) {
		int fd = (int)check(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");

		if (connect(fd, (struct sockaddr *)&server_address, sizeof(server_address)) &&
		    errno != EINPROGRESS)
			die("cannot connect to %s: %m", options.address);
		end_open(&servers[i],
			 (int)check(accept4(listener, NULL, NULL, SOCK_NONBLOCK), "accept"), true);
		end_open(&clients[i], fd, false);
	}
}

static void connections_close(void)
{
	for (unsigned int i = 0; i < options.connections; i++) {
		close(clients[i].fd);
		clients[i].fd = -1;
	}
	events_serve();
}

static void rounds_run(unsigned int count)
{
	for (unsigned int round = 0; round < count; round++) {
		if (options.lifetime && round % options.lifetime == 0)
			connections_open();
		for (unsigned int i = 0; i < options.connections; i++) {
			clients[i].unwritten = options.request;
			end_flush(&clients[i]);
		}
		events_serve();
		if (options.lifetime && (round + 1) % options.lifetime == 0)
			connections_close();
		if (options.burst && (round + 1) % options.burst == 0)
			sleep_ms(options.pause_ms);
	}
	if (options.lifetime)
		sleep_ms(SETTLE_MS);
}

/* An accepted socket is in its listener's namespace, so the thread moves only once. */
static void listener_open(void)
{
	struct sockaddr *address = (struct sockaddr *)&server_address;
	socklen_t length = sizeof(server_address);
	int type = options.udp ? SOCK_DGRAM | SOCK_NONBLOCK : SOCK_STREAM;
	int namespace;

	if (inet_pton(AF_INET, options.address, &server_address.sin_addr) != 1)
		die_usage("'%s' is not an IPv4 address", options.address);
	server_address.sin_port = htons(options.port);
	listener = (int)check(socket(AF_INET, type, 0), "socket");
	check(bind(listener, address, length), "bind");
	if (!options.udp)
		check(listen(listener, SOMAXCONN), "listen");
	check(getsockname(listener, address, &length), "getsockname");
	if (!options.client)
		return;
	namespace = open(options.client, O_RDONLY);
	if (namespace < 0 || setns(namespace, CLONE_NEWNET))
		die("cannot enter %s: %m", options.client);
	close(namespace);
}

static void payload_create(void)
{
	size_t size = (size_t)options.request + options.reply + options.file_size;

	message = memset(xcalloc(size, 1), 'x', size);
	file = (int)check(memfd_create("payload", 0), "memfd_create");
	if (write(file, message, options.file_size) != (ssize_t)options.file_size)
		die("cannot fill the file: %m");
}

static void options_parse(int argc, char **argv)
{
	static const struct {
		const char *name;
		unsigned int *value, min, max;
	} numbers[] = {
		{ "request", &options.request, 1, MESSAGE_MAX },
		{ "reply", &options.reply, 1, MESSAGE_MAX },
		{ "sendfile", &options.file_size, 0, MESSAGE_MAX },
		{ "connections", &options.connections, 1, 20000 },
		{ "rounds", &options.rounds, 1, INT_MAX },
		{ "warm-up", &options.warm_up, 0, INT_MAX },
		{ "lifetime", &options.lifetime, 0, INT_MAX },
		{ "burst", &options.burst, 0, INT_MAX },
		{ "pause", &options.pause_ms, 0, INT_MAX },
		{ "linger", &options.linger_ms, 0, INT_MAX },
		{ "port", &options.port, 0, USHRT_MAX },
	};
	struct option known[ARRAY_SIZE(numbers) + 7] = {
		[ARRAY_SIZE(numbers)] = { "edge", no_argument, NULL, 'e' },
		{ "udp", no_argument, NULL, 'u' },
		{ "tasks", no_argument, NULL, 't' },
		{ "address", required_argument, NULL, 'a' },
		{ "client", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
	};
	int option, index;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		known[i] = (struct option){ numbers[i].name, required_argument, NULL, 'n' };
	while ((option = getopt_long(argc, argv, "", known, &index)) != -1) {
		switch (option) {
		case 'n':
			*numbers[index].value = parse_number(numbers[index].name, optarg,
							     numbers[index].min,
							     numbers[index].max);
			break;
		case 'e':
			options.edge = true;
			break;
		case 'u':
			options.udp = true;
			break;
		case 't':
			options.tasks = true;
			break;
		case 'a':
			options.address = optarg;
			break;
		case 'c':
			options.client = optarg;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(finish(EXIT_SUCCESS));
		default:
			exit(EXIT_USAGE);
		}
	}
	if (optind < argc)
		die_usage("bench-requests takes only options, not '%s'", argv[optind]);
	if (options.lifetime &&
	    (options.rounds % options.lifetime || options.warm_up % options.lifetime))
		die_usage("--rounds and --warm-up must be multiples of --lifetime");
	if (options.udp && (options.connections > 1 || options.lifetime || options.file_size))
		die_usage("--udp cannot be used with --connections, --lifetime or --sendfile");
}

int main(int argc, char **argv)
{
	double requests, bytes;
	long long background, memory;
	struct clocks cost;

	options_parse(argc, argv);
	background = background_ns();
	payload_create();
	listener_open();
	poller = (int)check(epoll_create1(0), "epoll_create1");
	clients = xcalloc(options.connections, sizeof(*clients));
	servers = xcalloc(options.connections, sizeof(*servers));
	memory = free_bytes();
	if (options.udp)
		datagrams_open();
	else if (!options.lifetime)
		connections_open();
	rounds_run(options.warm_up);
	cost = clocks_start();
	rounds_run(options.rounds);
	cost = clocks_since(cost);
	memory -= free_bytes();
	sleep_ms(options.linger_ms);
	if (!options.lifetime && !options.udp)
		connections_close();
	requests = (double)options.rounds * options.connections;
	bytes = ((double)options.rounds + options.warm_up) * options.connections *
		(options.request + options.reply + options.file_size);
	printf("%.0f %.0f %.0f %lld\n", (double)(cost.busy_ns - background) / requests,
	       (double)cost.process_ns / requests, bytes, memory / 2 / options.connections);
	return finish(EXIT_SUCCESS);
}
