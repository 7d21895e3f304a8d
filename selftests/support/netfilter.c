// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/netfilter/nfnetlink_queue.h>
#include <linux/netlink.h>
#include <string.h>
#include <unistd.h>

#include "netfilter.h"

#define TYPE(subsystem, message)	(NFNL_SUBSYS_##subsystem << 8 | (message))

/* Each has one attribute, padded with zeroes. Netfilter ignores one of type 0. */
struct message {
	struct nlmsghdr header;
	struct nfgenmsg family;
	struct nlattr attribute;
	char value[16];
};

static struct message message_make(int type, int flags, int family, int resource)
{
	return (struct message) {
		.header = { sizeof(struct message), type, NLM_F_REQUEST | flags, 0, 0 },
		.family = { family, NFNETLINK_V0, htons(resource) },
		.attribute.nla_len = NLA_HDRLEN + sizeof(((struct message *)0)->value),
	};
}

static void message_set(struct message *message, int type, const void *value, size_t len)
{
	message->attribute.nla_type = type;
	memcpy(message->value, value, len);
}

/* One of the messages asks for an answer. */
static void messages_call(int netlink, const struct message *messages, int count)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr result;
	} answer;

	if (write(netlink, messages, count * sizeof(*messages)) < 0 ||
	    read(netlink, &answer, sizeof(answer)) < 0)
		err(1, "netlink");
	errno = -answer.result.error;
	if (errno)
		err(1, "netfilter's message %#x", answer.result.msg.nlmsg_type);
}

int netfilter_open(void)
{
	int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);

	if (netlink < 0)
		err(1, "open a netlink socket");
	return netlink;
}

void netfilter_flush_table(int netlink, const char *name)
{
	struct message batch[] = {
		message_make(NFNL_MSG_BATCH_BEGIN, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES),
		message_make(TYPE(NFTABLES, NFT_MSG_DELRULE), NLM_F_ACK, NFPROTO_INET, 0),
		message_make(NFNL_MSG_BATCH_END, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES),
	};

	message_set(&batch[1], NFTA_RULE_TABLE, name, strlen(name));
	messages_call(netlink, batch, 3);
}

void netfilter_flush_conntrack(int netlink)
{
	struct message flush = message_make(TYPE(CTNETLINK, IPCTNL_MSG_CT_DELETE), NLM_F_ACK,
					    AF_UNSPEC, 0);

	messages_call(netlink, &flush, 1);
}

void netfilter_queue_open(struct netfilter_queue *queue)
{
	struct message bind = message_make(TYPE(QUEUE, NFQNL_MSG_CONFIG), NLM_F_ACK, AF_UNSPEC, 0);
	struct message mode = bind;

	message_set(&bind, NFQA_CFG_CMD,
		    &(struct nfqnl_msg_config_cmd) { NFQNL_CFG_CMD_BIND, 0, 0 },
		    sizeof(struct nfqnl_msg_config_cmd));
	message_set(&mode, NFQA_CFG_PARAMS,
		    &(struct nfqnl_msg_config_params) { 0, NFQNL_COPY_META },
		    sizeof(struct nfqnl_msg_config_params));
	queue->netlink = netfilter_open();
	messages_call(queue->netlink, &bind, 1);
	messages_call(queue->netlink, &mode, 1);
}

/* A packet's message starts with its number. */
void netfilter_queue_accept(struct netfilter_queue *queue)
{
	struct message answer = message_make(TYPE(QUEUE, NFQNL_MSG_VERDICT), 0, AF_UNSPEC, 0);
	struct nfqnl_msg_verdict_hdr verdict = { .verdict = htonl(NF_ACCEPT) };
	struct message packet;

	if (read(queue->netlink, &packet, sizeof(packet)) < 0 ||
	    packet.attribute.nla_type != NFQA_PACKET_HDR)
		err(1, "no packet from the queue");
	memcpy(&verdict.id, packet.value, sizeof(verdict.id));
	message_set(&answer, NFQA_VERDICT_HDR, &verdict, sizeof(verdict));
	atomic_fetch_add(&queue->accepted, 1);
	if (write(queue->netlink, &answer, sizeof(answer)) < 0)
		err(1, "give a verdict");
}
