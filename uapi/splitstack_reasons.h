/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The name and meaning of each enum splitstack_reason. Define
 * SPLITSTACK_REASON(SUFFIX, name, meaning) and include this file. The names are
 * keys in JSON and labels in traces, so they never change.
 */
SPLITSTACK_REASON(NONE, "none", "it has not been refused or recalled")
SPLITSTACK_REASON(RETURNED, "returned", "the program returned the session to the kernel")
SPLITSTACK_REASON(CLOSED, "closed", "a descriptor of the socket was closed")
SPLITSTACK_REASON(CALL, "call", "a system call that needs the kernel")
SPLITSTACK_REASON(OPTION, "option", "a socket option that needs the kernel")
SPLITSTACK_REASON(STATE, "state", "the connection was ending, as at any close, or there was none")
SPLITSTACK_REASON(QUEUED, "queued", "the kernel still had data to deliver")
SPLITSTACK_REASON(CALLER, "caller", "another thread was in a call on the socket")
SPLITSTACK_REASON(SHARED, "shared", "another process or descriptor has the socket")
SPLITSTACK_REASON(RING, "ring", "the data did not fit the ring")
SPLITSTACK_REASON(SEGMENT, "segment", "a segment with unusual flags or options")
SPLITSTACK_REASON(LOSS, "loss", "a segment was lost or reordered")
SPLITSTACK_REASON(CONGESTION, "congestion", "congestion control needed the kernel")
SPLITSTACK_REASON(OVERDUE, "overdue", "an acknowledgment was overdue")
SPLITSTACK_REASON(WINDOW, "window", "the peer's window stayed closed")
SPLITSTACK_REASON(MTU, "mtu", "the path MTU changed")
SPLITSTACK_REASON(TRANSMIT, "transmit", "the host dropped or could not route a packet")
SPLITSTACK_REASON(ERROR, "error", "an error was pending on the socket")
SPLITSTACK_REASON(BYPASS, "bypass", "a packet bypassed the module and reached the kernel's socket")
SPLITSTACK_REASON(IDLE, "idle", "the session was idle")
SPLITSTACK_REASON(MEMORY, "memory", "memory was short")
SPLITSTACK_REASON(LIMIT, "limit", "the administrator's limit on slots or ring memory was reached")
SPLITSTACK_REASON(CORRUPT, "corrupt", "the program corrupted its shared memory")
SPLITSTACK_REASON(POLICY, "policy", "kTLS, BPF or a raw socket needs the kernel's path")
SPLITSTACK_REASON(ADMIN, "admin", "the administrator recalled or disabled it, or was comparing")
SPLITSTACK_REASON(BULK, "bulk",
		  "reads or writes were so large that the kernel, which copies less, is faster")
SPLITSTACK_REASON(SHORTCUT, "shortcut",
		  "the same-host shortcut ended: the other end was recalled, the route or firewall changed, or a ring had to grow"
)
SPLITSTACK_REASON(PROTOCOL, "protocol", "the socket is neither plain TCP nor UDP, as with MPTCP")
