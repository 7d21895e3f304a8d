// SPDX-License-Identifier: MIT
/* A BPF sockmap, whose program puts what one end sends straight in the other's queue. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <stddef.h>
#include <unistd.h>

#include "socket.h"
#include "tools/util.h"

#define INSN(operation, ...)	{ .code = (operation), __VA_ARGS__ }
#define MOVE(to, value)		INSN(BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (to), .imm = (value))

/* An end's key is whether it is the server, which has @port. */
int sockmap_link_create(unsigned int port)
{
	int map = bpf_map_create(BPF_MAP_TYPE_SOCKMAP, "bench", sizeof(int), sizeof(int), 2, NULL);
	const struct bpf_insn code[] = {
		INSN(BPF_LDX | BPF_MEM | BPF_W, .dst_reg = BPF_REG_2, .src_reg = BPF_REG_1,
		     .off = offsetof(struct sk_msg_md, local_port)),
		MOVE(BPF_REG_3, true),
		INSN(BPF_JMP | BPF_JNE | BPF_K, .dst_reg = BPF_REG_2, .imm = (int)port, .off = 1),
		MOVE(BPF_REG_3, false),
		INSN(BPF_LD | BPF_DW, .dst_reg = BPF_REG_2, .src_reg = BPF_PSEUDO_MAP_FD,
		     .imm = map),
		INSN(0),
		MOVE(BPF_REG_4, BPF_F_INGRESS),
		INSN(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_msg_redirect_map),
		INSN(BPF_JMP | BPF_EXIT),
	};
	int program = map < 0 ? map : bpf_prog_load(BPF_PROG_TYPE_SK_MSG, "bench", "Dual MIT/GPL",
						    code, ARRAY_SIZE(code), NULL);

	if (program < 0 || bpf_prog_attach(program, map, BPF_SK_MSG_VERDICT, 0) ||
	    fcntl(map, F_SETFD, 0))
		die("cannot make a BPF sockmap: %m");
	close(program);
	return map;
}

void sockmap_join(const struct bench_socket *end)
{
	int key = end->is_server;

	if (bpf_map_update_elem(end->link, &key, &end->fd, BPF_ANY))
		die("cannot put a socket in the BPF sockmap: %m");
}
