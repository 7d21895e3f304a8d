// SPDX-License-Identifier: MIT
/* Copying the host's packet sockets, with their filters. Nobody reads the copies. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/packet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "mirror.h"
#include "tools/util.h"

/* The most that the kernel puts in one part of a dump. */
#define DUMP_SIZE 32768

/* The socket stays open until the benchmark ends. */
static char *packet_copy(const struct mirror *mirror, const struct mirror_part *part)
{
	const struct sock_fprog *filter = &part->socket.filter;
	struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(part->socket.protocol),
		.sll_ifindex = part->socket.is_bound ? (int)if_nametoindex(mirror->device) : 0,
	};
	int fd = socket(AF_PACKET, part->socket.type | SOCK_CLOEXEC, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)))
		return xasprintf("%m");
	if (filter->len && setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, filter, sizeof(*filter)))
		return xasprintf("%m");
	return NULL;
}

static const struct rtattr *packet_attribute(const struct nlmsghdr *message, unsigned int type)
{
	int left = (int)NLMSG_PAYLOAD(message, sizeof(struct packet_diag_msg));
	const struct rtattr *attribute = (const void *)message +
					 NLMSG_SPACE(sizeof(struct packet_diag_msg));

	for (; RTA_OK(attribute, left); attribute = RTA_NEXT(attribute, left))
		if (attribute->rta_type == type)
			return attribute;
	return NULL;
}

static void packet_survey(struct mirror *mirror, const struct nlmsghdr *message)
{
	const struct rtattr *details = packet_attribute(message, PACKET_DIAG_INFO);
	const struct rtattr *filter = packet_attribute(message, PACKET_DIAG_FILTER);
	const struct packet_diag_msg *found = NLMSG_DATA(message);
	char device[IFNAMSIZ] = "every device";
	const struct packet_diag_info *info;
	struct mirror_part *part;

	info = details ? RTA_DATA(details) : NULL;
	if (!info || !(info->pdi_flags & PDI_RUNNING))
		return;
	if (info->pdi_index && !if_indextoname(info->pdi_index, device))
		return;
	part = mirror_add(mirror, found->pdiag_num == ETH_P_ALL ?
			  xasprintf("a packet socket for all protocols on %s", device) :
			  xasprintf("a packet socket for protocol 0x%04x on %s", found->pdiag_num,
				    device));
	if (info->pdi_index && strcmp(device, mirror->device) != 0)
		part->failure = xasprintf("the link stands for %s", mirror->device);
	part->copy = packet_copy;
	part->socket.type = found->pdiag_type;
	part->socket.protocol = found->pdiag_num;
	part->socket.is_bound = info->pdi_index;
	if (!filter)
		return;
	part->socket.filter.len = RTA_PAYLOAD(filter) / sizeof(struct sock_filter);
	part->socket.filter.filter = memcpy(xcalloc(1, RTA_PAYLOAD(filter)), RTA_DATA(filter),
					    RTA_PAYLOAD(filter));
}

/* Gives 0 or an errno. */
static int packet_dump(struct mirror *mirror, int fd)
{
	static struct nlmsghdr buffer[DUMP_SIZE / sizeof(struct nlmsghdr)];
	const struct {
		struct nlmsghdr header;
		struct packet_diag_req body;
	} request = {
		.header.nlmsg_len = sizeof(request),
		.header.nlmsg_type = SOCK_DIAG_BY_FAMILY,
		.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP,
		.body.sdiag_family = AF_PACKET,
		.body.pdiag_show = PACKET_SHOW_INFO | PACKET_SHOW_FILTER,
	};
	ssize_t left;

	if (send(fd, &request, sizeof(request), 0) < 0)
		return errno;
	while ((left = recv(fd, buffer, sizeof(buffer), 0)) > 0) {
		for (struct nlmsghdr *m = buffer; NLMSG_OK(m, left); m = NLMSG_NEXT(m, left)) {
			/* Each of these starts with an error number. */
			if (m->nlmsg_type == NLMSG_DONE || m->nlmsg_type == NLMSG_ERROR)
				return -*(const int *)NLMSG_DATA(m);
			packet_survey(mirror, m);
		}
	}
	return errno;
}

void mirror_survey_sockets(struct mirror *mirror)
{
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG), error;

	if (fd < 0)
		die("cannot open a netlink socket: %m");
	error = packet_dump(mirror, fd);
	if (error)
		mirror_add(mirror, xasprintf("any packet sockets"))->failure =
			xasprintf("cannot list them: %s", strerror(error));
	close(fd);
}
