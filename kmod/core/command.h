/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_COMMAND_H
#define SS_COMMAND_H

#include "core/part.h"

int ss_command_run(struct file *device, const struct sock *via, unsigned int cmd,
		   void __user *user);
int ss_command_by_socket(struct sock *sk, int name, void __user *value, int *len);
int ss_command_map_handle(struct vm_area_struct *vma);

/* For the commands themselves. */
struct socket *ss_command_socket(int fd, u64 cookie);
int ss_command_reply(void __user *to, size_t size, const void *from, size_t known);

#endif
