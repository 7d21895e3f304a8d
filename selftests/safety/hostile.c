// SPDX-License-Identifier: GPL-2.0
/*
 * A client that misuses the device can spoil its own streams and nothing else.
 * Each round starts a new client on new sockets, and ends in its exit or death.
 * SPLITSTACK_HOSTILE_SECONDS and SPLITSTACK_HOSTILE_SEED replace the defaults.
 */
#include <err.h>
#include <limits.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "kselftest_harness.h"
#include "selftests/support/attached.h"
#include "selftests/support/hostile_audit.h"
#include "selftests/support/hostile_client.h"
#include "selftests/support/knob.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* Packets are audited. The local peers ask for a shortcut. */

#define SECONDS		5
#define ROUNDS_MIN	4
#define ROUNDS_TO_COVER	200	/* in which the client must have reached the paths below */
#define ACTIONS_MAX	3000	/* in a round, before the client may end its sockets */
#define LAST_ACTIONS	200
#define PATIENCE	120	/* seconds in which the client or the bystander must advance */
#define LOCAL_CALLS	20	/* enough for the library to join */
#define CHUNK		8192

/* Rounds take these in turn. A full cgroup would stop the client at its next page fault. */
static const enum hostile_limit limits[] = {
	HOSTILE_FAULTS, HOSTILE_NO_FILES, HOSTILE_NO_NETWORK, HOSTILE_NO_DESCRIPTORS,
	HOSTILE_UNLIMITED, HOSTILE_UNLIMITED,
};

/* A well-behaved user of the library, in the same namespaces. */
struct bystander {
	int fd[2];
	uint64_t sent;
	uint64_t received;
};

struct scene {
	struct network net;
	struct network unwatched;	/* without a tap, packets go straight to the driver */
	struct network local;		/* whose peers take a shortcut, in this process */
	struct audit audit;
	struct bystander bystander;
	struct hostile_progress *progress;
	int peers[HOSTILE_SOCKETS];
	bool is_local[HOSTILE_SOCKETS];
	struct audit_flow *flows[HOSTILE_SOCKETS];
	pid_t client;
	uint64_t attached_bytes;	/* that the client's attachments have carried */
};

static long setting(const char *name, long otherwise)
{
	return getenv(name) ? atol(getenv(name)) : otherwise;
}

static uint8_t stream_byte(uint64_t offset)
{
	return offset * 0x9e3779b97f4a7c15ULL >> 56;
}

static void bystander_send(struct bystander *b)
{
	ssize_t len = 1 + random() % CHUNK;
	uint8_t data[CHUNK];

	for (ssize_t i = 0; i < len; i++)
		data[i] = stream_byte(b->sent + i);
	len = send(b->fd[0], data, len, MSG_DONTWAIT);
	if (len < 0 && errno != EAGAIN)
		err(1, "the bystander's send");
	b->sent += len > 0 ? len : 0;
}

static void bystander_receive(struct bystander *b)
{
	uint8_t data[CHUNK];
	ssize_t len = recv(b->fd[1], data, sizeof(data), MSG_DONTWAIT);

	if (!len || (len < 0 && errno != EAGAIN))
		err(1, "the bystander's stream ended at byte %lu", b->received);
	for (ssize_t i = 0; i < len; i++)
		if (data[i] != stream_byte(b->received++))
			errx(1, "the bystander's byte %lu is wrong", b->received - 1);
}

static void bystander_catch_up(struct bystander *b)
{
	struct pollfd reader = { .fd = b->fd[1], .events = POLLIN };

	while (b->received != b->sent) {
		if (poll(&reader, 1, PATIENCE * 1000) < 1)
			errx(1, "the bystander's stream stalled at byte %lu", b->received);
		bystander_receive(b);
	}
}

/* Peers are the kernel's sockets. They read by fits and starts, so that windows close. */
static void peer_serve(int fd)
{
	static char data[64 << 10];

	if (random() % 2)
		syscall(SYS_recvfrom, fd, data, sizeof(data) >> random() % 8, MSG_DONTWAIT, 0, 0);
	syscall(SYS_sendto, fd, data, random() % (sizeof(data) >> random() % 12),
		MSG_DONTWAIT | MSG_NOSIGNAL, 0, 0);
}

/* These are the library's, which reads what the client writes. Any call may fail. */
static void local_peer_serve(int fd)
{
	int flags = MSG_DONTWAIT | (random() % 8 ? 0 : MSG_PEEK);
	static char data[4096];

	splitstack_migrate(fd);
	for (int i = 0; i < LOCAL_CALLS; i++)
		recv(fd, data, 1 + random() % sizeof(data), flags);
	poll(&(struct pollfd){ .fd = fd, .events = POLLIN | POLLOUT }, 1, 0);
	send(fd, data, random() % (sizeof(data) >> random() % 12), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The same under an attachment, with calls that the library does not see. */
static void attached_peer_serve(int fd)
{
	static char data[4096];

	for (int i = 0; i < LOCAL_CALLS; i++)
		raw_receive(fd, data, 1 + random() % sizeof(data), MSG_DONTWAIT);
	raw_send(fd, data, random() % (sizeof(data) >> random() % 12), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void one_peer_serve(const struct scene *s, int i)
{
	if (!s->is_local[i])
		peer_serve(s->peers[i]);
	else if (s->progress->is_attached)
		attached_peer_serve(s->peers[i]);
	else
		local_peer_serve(s->peers[i]);
}

static void local_peers_attach(void)
{
	struct splitstack_rule loopback[] = {
		{ { 0, 0, htonl(0xffff), htonl(INADDR_LOOPBACK) }, 128, 1, UINT16_MAX },
		{ { 0, 0, 0, htonl(1) }, 128, 1, UINT16_MAX },
	};
	struct splitstack_attachment request = {
		.flags = ATTACHED_EAGER | ATTACHED_SHORTCUT,
		.only = ARRAY_SIZE(loopback),
		.rules = (uintptr_t)loopback,
	};

	if (listing_ioctl(SPLITSTACK_IOC_ATTACHMENT_ADD, &request))
		errx(1, "cannot attach the peers");
}

static uint64_t client_attached_bytes(const struct scene *s)
{
	struct splitstack_session sessions[HOSTILE_SOCKETS];
	struct splitstack_list list = {
		.choice = { .pid = s->client, .flags = SPLITSTACK_CHOOSE_EVERYWHERE },
		.sessions = (uintptr_t)sessions,
		.size = sizeof(sessions[0]),
		.capacity = HOSTILE_SOCKETS,
	};
	uint64_t sum = 0;

	listing_ioctl(SPLITSTACK_IOC_LIST, &list);
	for (uint32_t i = 0; i < list.count; i++)
		sum += sessions[i].attachment ? sessions[i].tx_bytes + sessions[i].rx_bytes : 0;
	return sum;
}

/* With nothing acknowledged, the congestion window is known. */
static void peer_deafen(int fd)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program = { .len = 1, .filter = &drop };

	if (setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)))
		err(1, "SO_ATTACH_FILTER");
}

/*
 * Disconnecting gives up a port that the kernel chose, and a corked datagram would
 * then leave from a new one. Binding by number keeps the port for good.
 */
static void udp_keep_port(int fd)
{
	struct sockaddr none = { .sa_family = AF_UNSPEC };
	struct sockaddr_in6 own, peer;
	socklen_t len = sizeof(own);

	if (getsockname(fd, &own, &len) || getpeername(fd, &peer, &len) ||
	    connect(fd, &none, sizeof(none)) || bind(fd, &own, len) || connect(fd, &peer, len))
		err(1, "bind by number");
}

static void round_begin(struct scene *s)
{
	int own[HOSTILE_SOCKETS];

	for (int i = 0; i < HOSTILE_SOCKETS; i++) {
		int fd[2], small = 4096 << random() % 6;
		bool local = i < 4 && !(random() % 3), watched = !local && random() % 3;

		pair_create(local ? &s->local : watched ? &s->net : &s->unwatched,
			    i % 2 ? AF_INET6 : AF_INET, i < 4 ? SOCK_STREAM : SOCK_DGRAM, fd);
		s->is_local[i] = local;
		if (local && !s->progress->is_attached)
			local_allow(fd[1]);
		if (i >= 4)
			udp_keep_port(fd[0]);
		s->flows[i] = watched ? audit_admit(&s->audit, fd) : NULL;
		s->progress->is_audited[i] = watched;
		own[i] = fd[0];
		s->peers[i] = fd[1];
		if (random() % 2)
			setsockopt(fd[1], SOL_SOCKET, SO_RCVBUF, &small, sizeof(small));
	}
	peer_deafen(s->peers[random() % HOSTILE_SOCKETS]);
	s->progress->may_end = false;
	s->client = hostile_start(own, random(), s->progress);
	for (int i = 0; i < HOSTILE_SOCKETS; i++)
		close(own[i]);
	if (s->progress->is_attached)
		local_peers_attach();
}

static bool client_has_ended(const struct scene *s)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, s->client, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* Before its first action, the client tries to pair with the local peers. */
static void round_pair(const struct scene *s, unsigned long actions)
{
	time_t start = time(NULL);

	while (s->progress->actions == actions && !client_has_ended(s)) {
		if (time(NULL) - start > PATIENCE)
			errx(1, "the client did not start");
		for (int i = 0; i < HOSTILE_SOCKETS; i++)
			if (s->is_local[i])
				one_peer_serve(s, i);
		usleep(1000);
	}
}

/* Keeps the traffic going while the client takes @actions more steps. */
static void round_serve(struct scene *s, unsigned long actions)
{
	unsigned long seen = s->progress->actions, until = seen + actions;
	time_t advanced = time(NULL);

	while (seen < until && !client_has_ended(s)) {
		if (seen != s->progress->actions)
			advanced = time(NULL);
		else if (time(NULL) - advanced > PATIENCE)
			errx(1, "the client is stuck");
		seen = s->progress->actions;
		bystander_send(&s->bystander);
		one_peer_serve(s, random() % HOSTILE_SOCKETS);
		one_peer_serve(s, random() % HOSTILE_SOCKETS);
		bystander_receive(&s->bystander);
		audit_drain(&s->audit);
	}
}

static void round_run(struct scene *s, enum hostile_limit limit)
{
	unsigned long actions = s->progress->actions;
	int status;

	if (limit == HOSTILE_FAULTS && !knob_kernel_is_debug())
		limit = HOSTILE_UNLIMITED;
	s->progress->limit = limit;
	hostile_limit_begin(limit);
	round_begin(s);
	round_pair(s, actions);
	round_serve(s, random() % ACTIONS_MAX);
	audit_drain(&s->audit);
	s->attached_bytes += client_attached_bytes(s);
	for (int i = 0; i < HOSTILE_SOCKETS; i++)
		if (s->flows[i])
			s->flows[i]->may_end = true;
	s->progress->may_end = random() % 4;
	round_serve(s, random() % LAST_ACTIONS);

	kill(s->client, SIGKILL);
	hostile_limit_end(limit);
	if (waitpid(s->client, &status, 0) < 0 || (status && WTERMSIG(status) != SIGKILL))
		errx(1, "the client ended with status %#x", status);
	for (int i = 0; i < HOSTILE_SOCKETS; i++)
		close(s->peers[i]);
	attached_remove(getpid());
	bystander_catch_up(&s->bystander);
}

static void scene_create(struct scene *s)
{
	network_create(&s->local, LINK_LOOPBACK);
	network_create(&s->unwatched, LINK_VETH);
	network_create(&s->net, LINK_VETH);
	audit_start(&s->audit, &s->net);
	s->progress = mmap(NULL, sizeof(*s->progress), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (s->progress == MAP_FAILED)
		err(1, "mmap");
	pair_create(&s->net, AF_INET, SOCK_STREAM, s->bystander.fd);
	audit_admit(&s->audit, s->bystander.fd);
}

/* Both the bystander and the client really were on the module's paths. */
static bool paths_are_covered(const struct scene *s)
{
	struct splitstack_stats stats = observe_stats(&s->net, 0);
	struct splitstack_stats local = observe_stats(&s->local, 0);
	uint64_t bystander = socket_info(s->bystander.fd[0]).tx_bytes;

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (hostile_limit_error(limits[i]) && !(s->progress->refused & 1U << limits[i]))
			return false;
	if (s->progress->is_attached ? !s->attached_bytes :
				       !stats.resizes || !stats.recalled[SPLITSTACK_REASON_CORRUPT])
		return false;
	return bystander && socket_info(s->bystander.fd[1]).rx_bytes &&
	       stats.tx_bytes > bystander && stats.rx_bytes &&
	       stats.recalled[SPLITSTACK_REASON_ADMIN] && stats.tx_direct &&
	       !!observe_stats(&s->unwatched, 0).rx_direct == network_may_skip_rules() &&
	       !!local.rx_shortcut == network_may_skip_rules();
}

FIXTURE(hostile) {
	struct scene scene;
};

FIXTURE_VARIANT(hostile) {
	bool is_attached;
};

FIXTURE_VARIANT_ADD(hostile, by_itself) { false };
FIXTURE_VARIANT_ADD(hostile, attached) { true };

FIXTURE_SETUP(hostile)
{
	scene_create(&self->scene);
	self->scene.progress->is_attached = variant->is_attached;
}

FIXTURE_TEARDOWN(hostile)
{
}

/* The length is the caller's to choose; PATIENCE stands in for the harness's limit. */
TEST_F_TIMEOUT(hostile, spoils_only_its_own_streams, INT_MAX)
{
	long seconds = setting("SPLITSTACK_HOSTILE_SECONDS", SECONDS), rounds = 0;
	long seed = setting("SPLITSTACK_HOSTILE_SEED", 1);
	struct scene *s = &self->scene;
	struct splitstack_stats stats;
	time_t start = time(NULL);

	srandom(seed);
	while (!s->audit.faults && (rounds < ROUNDS_MIN || time(NULL) - start < seconds ||
				    (rounds < ROUNDS_TO_COVER && !paths_are_covered(s)))) {
		ASSERT_TRUE(socket_migrate(s->bystander.fd[0]));
		ASSERT_TRUE(socket_migrate(s->bystander.fd[1]));
		round_run(s, limits[rounds % ARRAY_SIZE(limits)]);
		rounds++;
	}
	audit_finish(&s->audit);
	stats = observe_stats(&s->net, 0);
	printf("# seed %ld, %ld s: %ld rounds, %lu actions, %llu migrations, %lu packets\n", seed,
	       time(NULL) - start, rounds, s->progress->actions, stats.migrations,
	       s->audit.packets);
	printf("# %llu lanes opened, %llu ends were reset, and attachments carried %lu bytes\n",
	       observe_stats(&s->local, 0).shortcuts, observe_stats(&s->local, 0).resets,
	       s->attached_bytes);

	EXPECT_EQ(0, s->audit.faults);
	EXPECT_EQ(0, stats.resets + observe_stats(&s->unwatched, 0).resets);
	/* The bystander's reader is the only session at that end. */
	EXPECT_EQ(0, observe_stats(&s->net, 1).recalled[SPLITSTACK_REASON_ADMIN]);
	EXPECT_TRUE(paths_are_covered(s));
}

TEST_HARNESS_MAIN
