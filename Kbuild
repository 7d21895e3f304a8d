# SPDX-License-Identifier: GPL-2.0
obj-m := splitstack.o

# Each of these is a folder, which the rest works without.
SPLITSTACK_FEATURES ?= shortcut event outboard $(and $(CONFIG_CGROUPS),$(CONFIG_TRACEPOINTS),attach)

folders := core path tcp udp socket $(SPLITSTACK_FEATURES) control
sources := $(wildcard $(src)/kmod/*.c $(folders:%=$(src)/kmod/%/*.c))
splitstack-y := $(sources:$(src)/%.c=%.o)

# Signatures change within a stable series, so ask the headers, not the version.
# $(call probe,MACRO,text,header)
probe = $(if $(call declares,$(2),$(3)),-D$(1))
declares = $(shell grep -lsF '$(1)' $(srctree)/include/$(2))

# The youngest of what the module cannot do without. Stable series and distributions backport
# these one by one.
# $(call need,name,header)
need = $(if $(call declares,$(1),$(2)),,$(1))
lacking := $(strip \
	$(foreach option,CONFIG_IPV6 CONFIG_NETFILTER,$(if $($(option)),,$(option))) \
	$(call need,DEFINE_FREE,linux/cleanup.h) \
	$(call need,GSO_LEGACY_MAX_SIZE,linux/netdevice.h) \
	$(call need,ITER_SOURCE,linux/uio.h) \
	$(call need,msg_get_inq,linux/socket.h) \
	$(call need,sk_disconnects,net/sock.h) \
	$(call need,sk_forward_alloc_add,net/sock.h) \
	$(call need,SOCK_RCVMARK,net/sock.h) \
	$(call need,tcp_read_done,net/tcp.h) \
	$(call need,udp_test_bit,linux/udp.h))

# "make clean" reads this file too, but not the configuration.
ifneq ($(and $(CONFIG_MODULES),$(lacking)),)
$(error splitstack cannot be built for this kernel, which lacks $(lacking). \
	An up-to-date Linux 6.1 or later has all that it needs)
endif

ccflags-y := -I$(src) -I$(src)/kmod $(SPLITSTACK_FEATURES:%=-DSS_WITH_%) \
	$(call probe,HAVE_ACCURATE_ECN,tcp_ecn_mode_accecn,net/tcp.h) \
	$(call probe,HAVE_COLLAPSE_CREDIT,rcv_collapse_credit,linux/tcp.h) \
	$(call probe,HAVE_CONG_CONTROL_ACK,u32 ack$(comma) int flag$(comma) const struct rate_sample,net/tcp.h) \
	$(call probe,HAVE_EXEC_STATE,struct task_exec_state,linux/sched/exec_state.h) \
	$(call probe,HAVE_FILELOCK_H,struct file_lock,linux/filelock.h) \
	$(call probe,HAVE_FILE_LOCK_CORE,struct file_lock_core,linux/filelock.h) \
	$(call probe,HAVE_HRTIMER_SETUP,void hrtimer_setup,linux/hrtimer.h) \
	$(call probe,HAVE_INET_FLAGS,inet_cmsg_flags,net/inet_sock.h) \
	$(call probe,HAVE_INET6_FLAGS,inet6_test_bit,linux/ipv6.h) \
	$(call probe,HAVE_LOOKUP_HASHINFO,struct inet_hashinfo *hashinfo,net/inet6_hashtables.h) \
	$(call probe,HAVE_LRU_ADD_OBJ,list_lru_add_obj,linux/list_lru.h) \
	$(call probe,HAVE_LRU_WALK_LOCK,spinlock_t *lock,linux/list_lru.h) \
	$(call probe,HAVE_NFT_BASE_SEQ,base_seq,net/netns/nftables.h) \
	$(call probe,HAVE_OUTREQUESTS,IPSTATS_MIB_OUTREQUESTS,uapi/linux/snmp.h) \
	$(call probe,HAVE_PROTO_ACCEPT_ARG,struct proto_accept_arg,net/sock.h) \
	$(call probe,HAVE_RCV_MWND_SEQ,tcp_update_max_rcv_wnd_seq,net/tcp.h) \
	$(call probe,HAVE_RPS_H,sock_rps_record_flow,net/rps.h) \
	$(call probe,HAVE_SEND_ACK_FLAGS,u32 rcv_nxt$(comma) u16 flags,net/tcp.h) \
	$(call probe,HAVE_SENDPAGE,sendpage_locked,linux/net.h) \
	$(call probe,HAVE_SHRINKER_ALLOC,shrinker_alloc,linux/shrinker.h) \
	$(call probe,HAVE_SKB_CLOCK,SKB_CLOCK_MONOTONIC,linux/skbuff.h) \
	$(call probe,HAVE_SK_DROPS_INC,sk_drops_inc,net/sock.h) \
	$(call probe,HAVE_SOCKADDR_UNSIZED,sockaddr_unsized,linux/net.h) \
	$(call probe,HAVE_SPLICE_EOF,splice_eof,linux/net.h) \
	$(call probe,HAVE_TCX,tcx_egress,linux/netdevice.h) \
	$(call probe,HAVE_TCP_USEC_TS,tcp_skb_timestamp_ts,net/tcp.h) \
	$(call probe,HAVE_UDP_ENCAP_NEEDED,bool udp_encap_needed,linux/udp.h) \
	$(call probe,HAVE_UDP_LOOKUP_TABLE,struct udp_table *tbl,net/udp.h) \
	$(call probe,HAVE_UDP_NETNS_TABLE,struct udp_table *udp_table,net/netns/ipv4.h) \
	$(call probe,HAVE_VM_FLAGS_SET,vm_flags_set,linux/mm.h) \
	$(call probe,HAVE_WQ_PERCPU,WQ_PERCPU,linux/workqueue.h)
