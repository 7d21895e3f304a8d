// SPDX-License-Identifier: GPL-2.0
/* Peers are the kernel's sockets, except on a shortcut. */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/syscall.h>

#include "attached.h"
#include "hostile_state.h"

#define UNREAD		500
#define MESSAGES	2
#define BACKLOG		4096

static struct network net;
static int device;
static unsigned int lacking;
static char data[UNREAD];
/* Where peers come from, and where a subject that connects again is left waiting. */
static int listeners[HOSTILE_FAMILIES], sinks[HOSTILE_FAMILIES];

static void must(bool done, const char *what)
{
	if (!done)
		err(1, "cannot %s", what);
}

static int socket_open(int type, enum hostile_family family)
{
	int fd = socket(family == HOSTILE_IPV4 ? AF_INET : AF_INET6, type, 0);

	must(fd >= 0, "make a socket");
	return fd;
}

static void socket_bind(int fd, enum hostile_family family)
{
	struct sockaddr_in in = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct sockaddr_in6 in6 = { .sin6_family = AF_INET6 };

	inet_pton(AF_INET6, family == HOSTILE_IPV6 ? "::1" : "::ffff:127.0.0.1", &in6.sin6_addr);
	must(!(family == HOSTILE_IPV4 ? bind(fd, &in, sizeof(in)) : bind(fd, &in6, sizeof(in6))),
	     "bind");
}

static void socket_connect(int fd, int to)
{
	struct sockaddr_in6 address;
	socklen_t len = sizeof(address);

	must(!getsockname(to, &address, &len) && !connect(fd, &address, len), "connect");
}

static void socket_await(int fd, short events)
{
	must(syscall(SYS_ppoll, &(struct pollfd){ fd, events, 0 }, 1,
		     &(struct timespec){ OBSERVE_PATIENCE_MS / 1000, 0 }, NULL, 0) == 1,
	     "see an event");
}

/* With a reset, so that nothing is left in TIME_WAIT. */
static void socket_abort(int *fd)
{
	if (*fd < 0)
		return;
	setsockopt(*fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	close(*fd);
	*fd = -1;
}

static int listener_open(enum hostile_family family)
{
	int fd = socket_open(SOCK_STREAM, family);

	socket_bind(fd, family);
	must(!listen(fd, BACKLOG), "listen");
	return fd;
}

static void peer_send(const struct hostile_subject *s)
{
	must(syscall(SYS_sendto, s->peer, data, UNREAD, 0, NULL, 0) == UNREAD, "send");
}

void hostile_subject_open(struct hostile_subject *s, int type, enum hostile_family family)
{
	int fd = socket_open(type, family);

	*s = (struct hostile_subject) {
		.socket = { .fd = fd, .peer_len = sizeof(s->socket.peer) },
		.other = -1,
		.type = type,
		.family = family,
	};
	if (type == SOCK_STREAM) {
		socket_connect(fd, listeners[family]);
		s->peer = accept(listeners[family], NULL, NULL);
	} else {
		s->peer = socket_open(type, family);
		socket_bind(s->peer, family);
		socket_connect(fd, s->peer);
		socket_connect(s->peer, fd);
	}
	getsockname(type == SOCK_STREAM ? sinks[family] : s->peer, &s->socket.peer,
		    &s->socket.peer_len);
	fcntl(fd, F_SETFL, O_NONBLOCK);
	for (int i = 0; i < MESSAGES; i++)
		peer_send(s);
}

void hostile_subject_migrate(struct hostile_subject *s)
{
	must(socket_migrate(s->socket.fd), "migrate");
	must(send(s->socket.fd, data, 1, MSG_MORE * (s->type == SOCK_STREAM)) == 1, "send");
}

void hostile_subject_close(struct hostile_subject *s)
{
	close(s->socket.fd);
	s->socket.fd = -1;
	socket_abort(&s->peer);
	socket_abort(&s->other);
}

int hostile_subject_option(const struct hostile_subject *s, int level, int name)
{
	int value = 0;

	must(!getsockopt(s->socket.fd, level, name, &value, &(socklen_t){ sizeof(value) }),
	     "read an option");
	return value;
}

static void stay(struct hostile_subject *s __attribute__((unused)))
{
}

static void change_ends(struct hostile_subject *s)
{
	int accepted = s->peer;

	splitstack_return(s->socket.fd);
	s->peer = s->socket.fd;
	s->socket.fd = accepted;
	fcntl(accepted, F_SETFL, O_NONBLOCK);
	peer_send(s);
	hostile_subject_migrate(s);
}

static void take_shortcut(struct hostile_subject *s)
{
	struct local l = { .fd = { s->socket.fd, s->peer } };

	fcntl(l.fd[0], F_SETFL, 0);
	local_adopt(&l);
	for (int i = 0; i < MESSAGES; i++)
		must(recv(l.fd[0], data, UNREAD, MSG_WAITALL) == UNREAD, "receive");
	must(recv(l.fd[1], data, 1, 0) == 1, "receive");
	splitstack_return(l.fd[0]);
	local_reach(&l, SPLITSTACK_PAIRING_PAIRED);
	for (int end = 0; end < 2; end++)
		local_say(&l, end, UNREAD);
	fcntl(l.fd[0], F_SETFL, O_NONBLOCK);
}

/* With no rings, and with bytes waiting in both directions. */
static void serve(struct hostile_subject *s)
{
	struct splitstack_migrate request = {
		.fd = s->socket.fd,
		.flags = SPLITSTACK_MIGRATE_SERVE,
	};

	splitstack_return(s->socket.fd);
	must(EVENTUALLY(!ioctl(device, SPLITSTACK_IOC_MIGRATE, &request)), "serve");
	must(send(s->socket.fd, data, 1, MSG_MORE) == 1, "send");
}

/* An attachment takes only a socket that its program has never moved, so this is a new one. */
static void attach(struct hostile_subject *s)
{
	struct splitstack_rule rule = { .prefix = 0 };
	struct splitstack_attachment request = {
		.target = SPLITSTACK_TARGET_PROCESS,
		.pid = getpid(),
		.flags = ATTACHED_EAGER,
		.only = 1,
		.rules = (uintptr_t)&rule,
	};
	struct sockaddr_in6 own;

	hostile_subject_close(s);
	hostile_subject_open(s, s->type, s->family);
	getsockname(s->socket.fd, &own, &(socklen_t){ sizeof(own) });
	rule.first_port = ntohs(own.sin6_port);
	rule.last_port = rule.first_port;
	must(!ioctl(device, SPLITSTACK_IOC_ATTACHMENT_ADD, &request), "attach");
	must(EVENTUALLY(raw_send(s->socket.fd, data, 1, 0) == 1 && attached_carries(s->socket.fd)),
	     "be carried by the module");
}

static void recall(struct hostile_subject *s)
{
	ioctl(device, SPLITSTACK_IOC_RECALL,
	      &(struct splitstack_recall){ .choice = listing_choose(s->socket.fd) });
	must(EVENTUALLY(!socket_info(s->socket.fd).migrated), "recall");
}

static void close_alias(struct hostile_subject *s)
{
	syscall(SYS_close, syscall(SYS_dup, s->socket.fd));
}

static void close_peer(struct hostile_subject *s)
{
	must(!syscall(SYS_shutdown, s->peer, SHUT_WR), "shut the peer down");
	socket_await(s->socket.fd, POLLRDHUP);
}

static void reset_peer(struct hostile_subject *s)
{
	socket_abort(&s->peer);
	socket_await(s->socket.fd, POLLERR);
}

static void refuse_datagram(struct hostile_subject *s)
{
	socket_abort(&s->peer);
	must(send(s->socket.fd, data, 1, 0) == 1, "send");
	socket_await(s->socket.fd, POLLERR);
}

static void be_reset(struct hostile_subject *s)
{
	reset_peer(s);
	must(hostile_subject_option(s, SOL_SOCKET, SO_ERROR) == ECONNRESET, "see the reset");
}

static void shut_down(struct hostile_subject *s)
{
	must(!shutdown(s->socket.fd, SHUT_RDWR), "shut down");
}

static void disconnect(struct hostile_subject *s)
{
	struct sockaddr none = { .sa_family = AF_UNSPEC };

	must(!connect(s->socket.fd, &none, sizeof(none)), "disconnect");
}

static void listen_again(struct hostile_subject *s)
{
	disconnect(s);
	socket_bind(s->socket.fd, s->family);
	must(!listen(s->socket.fd, 1), "listen");
	socket_abort(&s->peer);
	s->peer = socket_open(SOCK_STREAM, s->family);
	socket_connect(s->peer, s->socket.fd);
	peer_send(s);
	socket_await(s->socket.fd, POLLIN);
}

static void reconnect(struct hostile_subject *s)
{
	disconnect(s);
	socket_abort(&s->peer);
	fcntl(s->socket.fd, F_SETFL, 0);
	socket_connect(s->socket.fd, listeners[s->family]);
	fcntl(s->socket.fd, F_SETFL, O_NONBLOCK);
	s->peer = accept(listeners[s->family], NULL, NULL);
	peer_send(s);
	hostile_subject_migrate(s);
}

static void accept_child(struct hostile_subject *s)
{
	listen_again(s);
	s->other = s->socket.fd;
	s->socket.fd = accept4(s->other, NULL, NULL, SOCK_NONBLOCK);
	must(s->socket.fd >= 0, "accept");
}

static void migrate_child(struct hostile_subject *s)
{
	accept_child(s);
	hostile_subject_migrate(s);
}

static void convert(struct hostile_subject *s)
{
	must(!setsockopt(s->socket.fd, SOL_IPV6, IPV6_ADDRFORM, &(int){ AF_INET }, sizeof(int)),
	     "change to IPv4");
}

static void add_tls(struct hostile_subject *s)
{
	must(!setsockopt(s->socket.fd, SOL_TCP, TCP_ULP, "tls", 3), "add TLS");
}

const struct hostile_state hostile_states[] = {
	{ "migrated", stay, HOSTILE_LIVE },
	{ "accepted and migrated", change_ends, HOSTILE_LIVE | HOSTILE_TCP_ONLY },
	{ "on a shortcut", take_shortcut, HOSTILE_LIVE | HOSTILE_TCP_ONLY },
	{ "served", serve, HOSTILE_LIVE | HOSTILE_TCP_ONLY },
	{ "attached", attach, HOSTILE_LIVE },
	{ "recalled", recall, 0 },
	{ "frozen", close_alias, HOSTILE_FROZEN },
	{ "frozen by a FIN", close_peer, HOSTILE_FROZEN | HOSTILE_TCP_ONLY },
	{ "frozen by a reset", reset_peer, HOSTILE_FROZEN | HOSTILE_TCP_ONLY },
	{ "frozen by an error", refuse_datagram, HOSTILE_FROZEN | HOSTILE_UDP_ONLY },
	{ "peer closed", close_peer, HOSTILE_TCP_ONLY },
	{ "reset", be_reset, HOSTILE_TCP_ONLY },
	{ "shut down", shut_down, 0 },
	{ "disconnected", disconnect, 0 },
	{ "migrated on a second connection", reconnect, HOSTILE_LIVE | HOSTILE_TCP_ONLY },
	{ "listening after a connection", listen_again,
	  HOSTILE_TAKEN | HOSTILE_NEEDS_LISTEN | HOSTILE_TCP_ONLY },
	{ "the child of such a listener", accept_child, HOSTILE_NEEDS_LISTEN | HOSTILE_TCP_ONLY },
	{ "such a child, and migrated", migrate_child,
	  HOSTILE_LIVE | HOSTILE_NEEDS_LISTEN | HOSTILE_TCP_ONLY },
	{ "converted to IPv4", convert, HOSTILE_NEEDS_ADDRFORM },
	{ "converted to TLS", add_tls, HOSTILE_NEEDS_TLS | HOSTILE_TCP_ONLY },
};

const size_t hostile_state_count = sizeof(hostile_states) / sizeof(hostile_states[0]);

bool hostile_state_applies(const struct hostile_state *state, int type, enum hostile_family family)
{
	return !(state->traits & ((type == SOCK_STREAM ? HOSTILE_UDP_ONLY : HOSTILE_TCP_ONLY) |
				  (family == HOSTILE_MAPPED ? 0 : HOSTILE_NEEDS_ADDRFORM) |
				  lacking));
}

struct splitstack_stats hostile_state_stats(void)
{
	struct splitstack_stats stats;

	must(!ioctl(device, SPLITSTACK_IOC_STATS, &stats), "read the counters");
	return stats;
}

unsigned int hostile_state_lacking(void)
{
	return lacking;
}

/*
 * Tries sockets that have never migrated. That also loads kTLS, and has it copy the
 * kernel's operations: had it copied the traps, the module could never be unloaded.
 */
static void kernel_probe(enum hostile_family family)
{
	struct hostile_subject s[3];

	for (int i = 0; i < 3; i++)
		hostile_subject_open(&s[i], SOCK_STREAM, family);
	if (setsockopt(s[0].socket.fd, SOL_TCP, TCP_ULP, "tls", 3))
		lacking |= HOSTILE_NEEDS_TLS;
	if (family == HOSTILE_MAPPED &&
	    setsockopt(s[1].socket.fd, SOL_IPV6, IPV6_ADDRFORM, &(int){ AF_INET }, sizeof(int)))
		lacking |= HOSTILE_NEEDS_ADDRFORM;
	disconnect(&s[2]);
	if (listen(s[2].socket.fd, 1))
		lacking |= HOSTILE_NEEDS_LISTEN;
	for (int i = 0; i < 3; i++)
		hostile_subject_close(&s[i]);
}

void hostile_state_prepare(void)
{
	network_create(&net, LINK_LOOPBACK);
	device = open(SPLITSTACK_DEVICE, O_RDWR | O_CLOEXEC);
	for (int family = 0; family < HOSTILE_FAMILIES; family++) {
		listeners[family] = listener_open(family);
		sinks[family] = listener_open(family);
	}
	kernel_probe(HOSTILE_IPV4);
	kernel_probe(HOSTILE_MAPPED);
}
