/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM splitstack

#if !defined(SS_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SS_TRACE_H

#include <linux/tracepoint.h>

#include "sock.h"
#include "uapi/splitstack.h"

#define SS_REASON_NAME_MAX	16

/* @attached says that an attachment moves the session, and no library. */
DECLARE_EVENT_CLASS(splitstack_event,
		    TP_PROTO(struct sock *sk, enum splitstack_reason reason, bool attached),
		    TP_ARGS(sk, reason, attached),
		    TP_STRUCT__entry(__field(u64, cookie)
				     __field(u32, reason)
				     __field(u16, protocol)
				     __field(u16, sport)
				     __field(u16, dport)
				     __array(u8, saddr, sizeof(struct in6_addr))
				     __array(u8, daddr, sizeof(struct in6_addr))
				     __array(char, name, SS_REASON_NAME_MAX)
				     __field(bool, attached)),
		    TP_fast_assign(struct in6_addr saddr, daddr;

				   ss_sock_addresses(sk, &saddr, &daddr);
				   memcpy(__entry->saddr, &saddr, sizeof(saddr));
				   memcpy(__entry->daddr, &daddr, sizeof(daddr));
				   __entry->cookie = ss_sock_cookie(sk);
				   __entry->reason = reason;
				   __entry->attached = attached;
				   __entry->protocol = sk->sk_protocol;
				   __entry->sport = ntohs(inet_sk(sk)->inet_sport);
				   __entry->dport = ntohs(sk->sk_dport);
				   strscpy_pad(__entry->name, ss_reason_names[reason],
					       SS_REASON_NAME_MAX);),
		    TP_printk("cookie=%llu protocol=%u saddr=%pI6c sport=%u daddr=%pI6c dport=%u reason=%s by=%s",
			      __entry->cookie, __entry->protocol, __entry->saddr, __entry->sport,
			      __entry->daddr, __entry->dport, __entry->name,
			      __entry->attached ? "module" : "library"));

#define SS_TRACE_EVENT(name)								\
	DEFINE_EVENT(splitstack_event, splitstack_##name,				\
		     TP_PROTO(struct sock *sk, enum splitstack_reason reason, bool attached), \
		     TP_ARGS(sk, reason, attached))

SS_TRACE_EVENT(migrate);	/* the reason is that for which it was in the kernel */
SS_TRACE_EVENT(refuse);
SS_TRACE_EVENT(return);
SS_TRACE_EVENT(recall);
SS_TRACE_EVENT(drop);		/* the module has discarded a packet */
SS_TRACE_EVENT(reset);		/* a recall has had to abort the connection */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH kmod
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
