// SPDX-License-Identifier: MIT
#include <linux/time_types.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <string.h>

#include "base/clock.h"
#include "io/cmsg.h"

#define FLOW_LABEL_BITS	20

struct writer {
	char *buffer;
	size_t size;
	struct cmsg_result done;
};

/* A message that does not fit is cut, and its length says where. */
static inline void cmsg_put(struct writer *w, int level, int type, const void *data, size_t len)
{
	size_t room = w->size - w->done.len;
	struct cmsghdr header = {
		.cmsg_len = size_min(CMSG_LEN(len), room),
		.cmsg_level = level,
		.cmsg_type = type,
	};

	if (room < CMSG_LEN(len))
		w->done.flags = MSG_CTRUNC;
	if (room < sizeof(header))
		return;
	memcpy(w->buffer + w->done.len, &header, sizeof(header));
	memcpy(w->buffer + w->done.len + sizeof(header), data, header.cmsg_len - sizeof(header));
	w->done.len += size_min(CMSG_SPACE(len), room);
}

/* A time is two numbers. SO_TIMESTAMPING has @count of them, of which the first is software's. */
static void cmsg_put_time(struct writer *w, bool time64, int type, uint64_t seconds,
			  uint32_t fraction, size_t count)
{
	struct __kernel_timespec wide[3] = { { (int64_t)seconds, fraction } };
	struct __kernel_old_timespec old[3] = { { (long)seconds, (long)fraction } };

	if (time64)
		cmsg_put(w, SOL_SOCKET, type, wide, count * sizeof(*wide));
	else
		cmsg_put(w, SOL_SOCKET, type, old, count * sizeof(*old));
}

static void cmsg_put_times(struct writer *w, uint32_t wanted, uint64_t stamp)
{
	bool time64 = wanted & SPLITSTACK_CMSG_TIME64;
	uint64_t seconds = stamp / NSEC_PER_SEC;
	uint32_t ns = stamp % NSEC_PER_SEC;

	/* A datagram that came before the option was set is stamped as it is read. */
	if (!stamp && (wanted & (SPLITSTACK_CMSG_TIMESTAMP | SPLITSTACK_CMSG_TIMESTAMPNS))) {
		struct timespec now;

		clock_gettime(CLOCK_REALTIME, &now);
		seconds = now.tv_sec;
		ns = now.tv_nsec;
	}
	if (wanted & SPLITSTACK_CMSG_TIMESTAMP)
		cmsg_put_time(w, time64, time64 ? SO_TIMESTAMP_NEW : SO_TIMESTAMP_OLD, seconds,
			      ns / NSEC_PER_USEC, 1);
	if (wanted & SPLITSTACK_CMSG_TIMESTAMPNS)
		cmsg_put_time(w, time64, time64 ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMPNS_OLD,
			      seconds, ns, 1);
	if ((wanted & SPLITSTACK_CMSG_TIMESTAMPING) && (seconds || ns))
		cmsg_put_time(w, time64, time64 ? SO_TIMESTAMPING_NEW : SO_TIMESTAMPING_OLD,
			      seconds, ns, 3);
}

static void cmsg_put_info(struct writer *w, uint32_t wanted,
			  const struct splitstack_datagram *record)
{
	if (wanted & SPLITSTACK_CMSG_IPV6_PKTINFO) {
		struct in6_pktinfo info = { .ipi6_ifindex = record->ifindex };

		memcpy(&info.ipi6_addr, record->daddr, sizeof(info.ipi6_addr));
		cmsg_put(w, SOL_IPV6, IPV6_PKTINFO, &info, sizeof(info));
	}
	if ((wanted & SPLITSTACK_CMSG_IP_PKTINFO) && record->version == 4) {
		struct in_pktinfo info = {
			.ipi_ifindex = (int)record->ifindex,
			.ipi_spec_dst.s_addr = record->spec_dst,
			.ipi_addr.s_addr = record->daddr[3],
		};

		cmsg_put(w, SOL_IP, IP_PKTINFO, &info, sizeof(info));
	}
}

static void cmsg_put_header(struct writer *w, uint32_t wanted,
			    const struct splitstack_datagram *record)
{
	uint8_t tos = ntohl(record->flowinfo) >> FLOW_LABEL_BITS;
	int hops = record->hops, class = tos;

	if (record->version == 4) {
		if (wanted & SPLITSTACK_CMSG_IP_TTL)
			cmsg_put(w, SOL_IP, IP_TTL, &hops, sizeof(hops));
		if (wanted & SPLITSTACK_CMSG_IP_TOS)
			cmsg_put(w, SOL_IP, IP_TOS, &tos, sizeof(tos));
	} else {
		if (wanted & SPLITSTACK_CMSG_IPV6_HOPLIMIT)
			cmsg_put(w, SOL_IPV6, IPV6_HOPLIMIT, &hops, sizeof(hops));
		if (wanted & SPLITSTACK_CMSG_IPV6_TCLASS)
			cmsg_put(w, SOL_IPV6, IPV6_TCLASS, &class, sizeof(class));
	}
}

struct cmsg_result cmsg_write_some(uint32_t wanted, const struct splitstack_datagram *record,
				   const struct msghdr *msg)
{
	struct writer w = { msg->msg_control, msg->msg_control ? msg->msg_controllen : 0, { 0 } };
	int segment = record->segment;

	cmsg_put_times(&w, wanted, record->stamp);
	if ((wanted & SPLITSTACK_CMSG_RXQ_OVFL) && record->drops)
		cmsg_put(&w, SOL_SOCKET, SO_RXQ_OVFL, &record->drops, sizeof(record->drops));
	if ((wanted & SPLITSTACK_CMSG_GRO) && segment)
		cmsg_put(&w, SOL_UDP, UDP_GRO, &segment, sizeof(segment));
	cmsg_put_info(&w, wanted, record);
	cmsg_put_header(&w, wanted, record);
	return w.done;
}
