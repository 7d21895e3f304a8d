// SPDX-License-Identifier: GPL-2.0
/*
 * SELinux's hooks leave the direct path on, and its denials hold there as they do on kernel
 * sockets. The policy is fixtures/selinux.cil, and is enforced.
 *
 * vm/run: --append security=selinux
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "kselftest_harness.h"
#include "selftests/support/badnet_flow.h"
#include "selftests/support/local.h"

REQUIRE_SETTING(SHORTCUT, 0);	/* The checks are of packets. One case asks for a shortcut. */

#define SELINUXFS	"/sys/fs/selinux"
#define CONTEXT		"all_u:all_r:test_t"
#define KINDS		4
#define MESSAGE		200
#define TRIPS		20
#define SECONDS		240

/* TCP and UDP over both IP versions. The kernel's flows make too few calls to migrate. */
struct scene {
	struct network net;
	struct flow kernel[KINDS];
	struct flow carried[KINDS];
};

static void file_write(const char *path, const void *data, size_t len)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || write(fd, data, len) != (ssize_t)len)
		err(1, "%s", path);
	close(fd);
}

static void policy_enforce(void)
{
	static char policy[64 << 10];
	char path[PATH_MAX];
	ssize_t len;
	int fd;

	if (!access(SELINUXFS "/enforce", F_OK))
		return;
	if (mount("selinuxfs", SELINUXFS, "selinuxfs", 0, NULL))
		err(1, "mount selinuxfs, which needs a guest booted with security=selinux");
	snprintf(path, sizeof(path), "%s/selftests/fixtures/selinux.policy",
		 getenv("SPLITSTACK_BUILD"));
	fd = open(path, O_RDONLY | O_CLOEXEC);
	len = fd < 0 ? -1 : read(fd, policy, sizeof(policy));
	if (len < 0)
		err(1, "%s", path);
	close(fd);
	file_write(SELINUXFS "/load", policy, len);
	file_write(SELINUXFS "/enforce", "1", 1);
}

static void policy_deny(const char *permission, bool on)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), SELINUXFS "/booleans/deny_%s", permission);
	file_write(path, on ? "1" : "0", 1);
	file_write(SELINUXFS "/commit_pending_bools", "1", 1);
}

static void flow_carry_both_ways(struct flow *flow)
{
	flow_carry(flow, 0, MESSAGE);
	flow_carry(flow, 1, MESSAGE);
}

static void scene_create(struct scene *scene)
{
	policy_enforce();
	file_write("/proc/self/attr/current", CONTEXT, sizeof(CONTEXT));
	network_create(&scene->net, LINK_VETH);
	for (int i = 0; i < KINDS; i++) {
		int family = i & 1 ? AF_INET6 : AF_INET, type = i & 2 ? SOCK_DGRAM : SOCK_STREAM;

		flow_open(&scene->kernel[i], &scene->net, family, type);
		flow_open(&scene->carried[i], &scene->net, family, type);
		flow_transfer(&scene->kernel[i], 0, MESSAGE);
		flow_carry_both_ways(&scene->carried[i]);
	}
}

static void scene_destroy(struct scene *scene)
{
	for (int i = 0; i < KINDS; i++) {
		flow_close(&scene->kernel[i]);
		flow_close(&scene->carried[i]);
	}
	network_destroy(&scene->net);
}

FIXTURE(selinux) {
	struct scene scene;
};

FIXTURE_SETUP(selinux)
{
	scene_create(&self->scene);
}

FIXTURE_TEARDOWN(selinux)
{
	policy_deny("write", false);
	policy_deny("packet_send", false);
	scene_destroy(&self->scene);
}

/* The first packet after a migration goes through IP, and a busy host can cause migrations. */
TEST_F_TIMEOUT(selinux, leaves_the_direct_path_on, SECONDS)
{
	struct scene *scene = &self->scene;

	for (struct flow *flow = scene->carried; flow < scene->carried + KINDS; flow++) {
		struct splitstack_stats before = observe_stats(&scene->net, 0), after;

		for (int i = 0; i < TRIPS; i++)
			flow_carry_both_ways(flow);
		after = observe_stats(&scene->net, 0);
		EXPECT_LT(TRIPS / 2, after.tx_direct - before.tx_direct)
			TH_LOG("%s", flow_name(flow));
		EXPECT_LT(TRIPS / 2, after.rx_direct - before.rx_direct)
			TH_LOG("%s", flow_name(flow));
	}
}

static int real_send_error(const struct flow *flow)
{
	return syscall(SYS_sendto, flow->fd[0], "x", 1, 0, NULL, 0) < 0 ? errno : 0;
}

TEST_F_TIMEOUT(selinux, revoked_write_fails_the_next_system_call, SECONDS)
{
	struct scene *scene = &self->scene;

	for (int i = 0; i < KINDS; i++) {
		flow_migrate(&scene->carried[i]);
		policy_deny("write", true);
		EXPECT_EQ(EACCES, real_send_error(&scene->kernel[i]));
		EXPECT_EQ(EACCES, real_send_error(&scene->carried[i]));
		policy_deny("write", false);
		flow_carry_both_ways(&scene->carried[i]);
	}
}

FIXTURE(denial) {
	struct scene scene;
};

FIXTURE_VARIANT(denial) {
	const char *permission;
};

/* SELinux checks these in its netfilter hook, */
FIXTURE_VARIANT_ADD(denial, packet_send) {
	"packet_send",
};

FIXTURE_VARIANT_ADD(denial, netif_egress) {
	"netif_egress",
};

FIXTURE_VARIANT_ADD(denial, node_sendto) {
	"node_sendto",
};

/* and these as a packet reaches its socket. */
FIXTURE_VARIANT_ADD(denial, packet_recv) {
	"packet_recv",
};

FIXTURE_VARIANT_ADD(denial, peer_recv) {
	"peer_recv",
};

FIXTURE_VARIANT_ADD(denial, netif_ingress) {
	"netif_ingress",
};

FIXTURE_VARIANT_ADD(denial, node_recvfrom) {
	"node_recvfrom",
};

FIXTURE_SETUP(denial)
{
	scene_create(&self->scene);
}

FIXTURE_TEARDOWN(denial)
{
	policy_deny(variant->permission, false);
	scene_destroy(&self->scene);
}

static int flow_send_error(struct flow *flow)
{
	flow->goal[0] += MESSAGE;
	return flow_send(flow, 0) < 0 ? errno : 0;
}

/* Once TCP has tried again by itself, its first attempt has had all the time it needs. */
static bool flow_has_retried(const struct flow *flow)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);

	if (getsockopt(flow->fd[0], IPPROTO_TCP, TCP_INFO, &info, &len))
		err(1, "TCP_INFO");
	return info.tcpi_retransmits || info.tcpi_probes || info.tcpi_backoff;
}

static bool flow_was_stopped(struct flow *flow)
{
	if (flow->type == SOCK_STREAM && !EVENTUALLY(flow_has_retried(flow)))
		return false;
	if (flow_receive(flow, 1) >= 0 || errno != EAGAIN)
		return false;
	/* A datagram that came after all would be read in place of the next. */
	if (flow->type == SOCK_DGRAM) {
		flow->sent[0] = flow->goal[0];
		flow->received[0] = flow->goal[0];
	}
	return true;
}

TEST_F_TIMEOUT(denial, holds_as_on_kernel_sockets, SECONDS)
{
	struct flow *kernel = self->scene.kernel, *carried = self->scene.carried;

	for (int i = 0; i < KINDS; i++)
		flow_migrate(&carried[i]);
	policy_deny(variant->permission, true);
	for (int i = 0; i < KINDS; i++) {
		EXPECT_EQ(flow_send_error(&kernel[i]), flow_send_error(&carried[i]))
			TH_LOG("%s", flow_name(&carried[i]));
	}
	for (int i = 0; i < KINDS; i++) {
		ASSERT_TRUE(flow_was_stopped(&kernel[i])) TH_LOG("%s", flow_name(&kernel[i]));
		ASSERT_TRUE(flow_was_stopped(&carried[i])) TH_LOG("%s", flow_name(&carried[i]));
		EXPECT_EQ(0, socket_info(kernel[i].fd[0]).tx_bytes);
	}

	policy_deny(variant->permission, false);
	flows_deliver(kernel, KINDS);
	flows_deliver(carried, KINDS);
	for (int i = 0; i < KINDS; i++)
		flow_carry_both_ways(&carried[i]);
}

static bool flow_is_paired(const struct flow *flow)
{
	return local_is_paired(flow->fd[0]) && local_is_paired(flow->fd[1]);
}

static bool flow_pairs(struct flow *flow)
{
	flow_carry_both_ways(flow);
	return flow_is_paired(flow);
}

/* Only a probe can meet the denial, and probes follow traffic. */
static bool flow_parts(struct flow *flow)
{
	flow->goal[0]++;
	flow_send(flow, 0);
	flow_receive(flow, 1);
	return !local_is_paired(flow->fd[0]) && !local_is_paired(flow->fd[1]);
}

TEST_F_TIMEOUT(selinux, allows_a_shortcut_until_it_denies_packets, SECONDS)
{
	struct network net;
	struct flow flow;
	uint64_t before;

	network_create(&net, LINK_LOOPBACK);
	flow_open(&flow, &net, AF_INET, SOCK_STREAM);
	local_allow(flow.fd[0]);
	local_allow(flow.fd[1]);
	ASSERT_TRUE(EVENTUALLY(flow_pairs(&flow) && observe_stats(&net, 0).rx_shortcut));

	policy_deny("packet_send", true);
	ASSERT_TRUE(EVENTUALLY(flow_parts(&flow)));
	before = flow.sent[0];
	ASSERT_EQ(0, flow_send_error(&flow));
	ASSERT_TRUE(EVENTUALLY(flow_has_retried(&flow)));
	flow_receive(&flow, 1);
	EXPECT_GE(before, flow.received[0]);

	policy_deny("packet_send", false);
	flows_deliver(&flow, 1);
	flow_close(&flow);
	network_destroy(&net);
}

TEST_HARNESS_MAIN
