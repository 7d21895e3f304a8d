// SPDX-License-Identifier: GPL-2.0
/* From an ioctl to the part that has it: by the device, or by a socket and a handle. */
#include "core/part.h"

/* A handle is an empty mapping, which holds the open device in place of a descriptor. */
static const struct vm_operations_struct ss_handle_vm_ops;

bool ss_command_knows(const struct sock *sk)
{
	return (sk->sk_family == AF_INET || sk->sk_family == AF_INET6) &&
	       sk->sk_type != SOCK_RAW && sk->sk_protocol == ss_native(sk)->proto->protocol;
}

/* @cookie is the socket's, or 0. The result is for a variable with __free(ss_socket). */
struct socket *ss_command_socket(int fd, u64 cookie)
{
	struct socket *sock;
	int err;

	sock = sockfd_lookup(fd, &err);
	if (!sock)
		return ERR_PTR(err);
	if (!sock->sk || !ss_command_knows(sock->sk))
		err = -EPROTONOSUPPORT;
	else if (cookie && cookie != ss_sock_cookie(sock->sk))
		err = -ESTALE;
	else
		return sock;
	sockfd_put(sock);
	return ERR_PTR(err);
}

/* Fills the caller's structure, be it shorter or longer than ours. */
int ss_command_reply(void __user *to, size_t size, const void *from, size_t known)
{
	if (copy_to_user(to, from, min(size, known)))
		return -EFAULT;
	return size > known && clear_user(to + known, size - known) ? -EFAULT : 0;
}

static const struct ss_command *ss_command_find(unsigned int cmd)
{
	struct ss_part *const *part;
	int i;

	for (part = ss_parts; *part; part++)
		for (i = 0; i < ARRAY_SIZE((*part)->commands) && (*part)->commands[i].run; i++)
			if (!((cmd ^ (*part)->commands[i].cmd) & ~IOCSIZE_MASK))
				return &(*part)->commands[i];
	return NULL;
}

int ss_command_run(struct file *device, const struct sock *via, unsigned int cmd, void __user *user)
{
	const struct ss_caller caller = { device, via, user, _IOC_SIZE(cmd) };
	const struct ss_command *command = ss_command_find(cmd);
	bool replies = _IOC_DIR(cmd) & _IOC_READ;
	size_t known;
	u64 arg[16];
	int err;

	if (!command)
		return -ENOTTY;
	if (!(_IOC_DIR(cmd) & _IOC_WRITE))
		return command->run(NULL, &caller);
	known = _IOC_SIZE(command->cmd);
	if (caller.size < command->min_size || WARN_ON_ONCE(known > sizeof(arg)))
		return -EINVAL;
	err = copy_struct_from_user(arg, known, user, caller.size);
	/* Find out that the reply cannot be written before anything has changed. */
	if (!err && replies)
		err = ss_command_reply(user, caller.size, arg, known);
	if (err)
		return err;

	err = command->run(arg, &caller);
	if (replies && (!err || err == -EAGAIN))
		err = ss_command_reply(user, caller.size, arg, known) ?: err;
	return err;
}

int ss_command_map_handle(struct vm_area_struct *vma)
{
	vm_flags_set(vma, VM_IO | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_ops = &ss_handle_vm_ops;
	return 0;
}

/* The device behind the caller's handle at @address, with a reference; or NULL. */
static struct file *ss_command_get_handle(u64 address)
{
	struct vm_area_struct *vma;
	struct file *file = NULL;

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	if (vma && vma->vm_ops == &ss_handle_vm_ops)
		file = get_file(vma->vm_file);
	mmap_read_unlock(current->mm);
	return file;
}

/* SPLITSTACK_SO_CALL. Anyone can get here, and needs a handle to get further. */
int ss_command_by_socket(struct sock *sk, int name, void __user *value, int *len)
{
	struct splitstack_call call;
	struct file *file;
	int err;

	if (*len < (int)offsetofend(struct splitstack_call, flags) || *len > PAGE_SIZE)
		return -EINVAL;
	err = copy_struct_from_user(&call, sizeof(call), value, *len);
	if (err || call.flags)
		return err ?: -EINVAL;
	file = ss_command_get_handle(call.handle);
	if (!file)
		return -ENODEV;
	err = ss_command_run(file, sk, call.request, u64_to_user_ptr(call.argument));
	fput(file);
	return err;
}
