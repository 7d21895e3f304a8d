// SPDX-License-Identifier: GPL-2.0
/* /dev/splitstack: copies the ioctls' arguments and hands them on. */
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/miscdevice.h>
#include <linux/mman.h>
#include <linux/module.h>
#include <linux/nsproxy.h>

#include "control/admin.h"
#include "control/device.h"
#include "control/migrate.h"
#include "control/summary.h"
#include "core/handle.h"
#include "core/table.h"
#include "event/batch.h"
#include "event/spin.h"
#include "event/wakeup_log.h"
#include "shortcut/shortcut.h"

/* Every feature up to the newest. */
#define SS_FEATURES	(2 * SPLITSTACK_FEATURE_CALL - 1)
#define SS_MIGRATE_ACK	(SPLITSTACK_MIGRATE_ACK_NOW | SPLITSTACK_MIGRATE_ACK_LATE)
#define SS_MIGRATE_FLAGS	(SPLITSTACK_MIGRATE_QUEUED | SPLITSTACK_MIGRATE_INDIRECT | \
				 SS_MIGRATE_ACK | SPLITSTACK_MIGRATE_OUTBOARD | \
				 SPLITSTACK_MIGRATE_SHORTCUT | SPLITSTACK_MIGRATE_CAPTURE)
#define SS_LIST_SIZE_MAX	4096

struct ss_argument {
	union {
		struct splitstack_layout layout;
		struct splitstack_migrate migrate;
		struct splitstack_return ret;
		struct splitstack_query query;
		struct splitstack_list list;
		struct splitstack_recall recall;
		struct splitstack_host host;
		struct splitstack_spin spin;
		struct splitstack_attach attach;
		struct splitstack_enrol enrol;
		struct splitstack_ring ring;
		struct splitstack_arm arm;
		struct splitstack_join join;
		struct splitstack_watch watch;
		struct splitstack_map map;
	};
	struct file *device;
	const struct sock *via;		/* the socket by which the call came, or NULL */
};

/* @cookie is the socket's, or 0. Release with sockfd_put(). */
static struct socket *ss_device_socket(int fd, u64 cookie)
{
	struct socket *sock;
	int err;

	sock = sockfd_lookup(fd, &err);
	if (!sock)
		return ERR_PTR(err);
	if (!sock->sk || !ss_kind_is_known(sock->sk))
		err = -EPROTONOSUPPORT;
	else if (cookie && cookie != ss_sock_cookie(sock->sk))
		err = -ESTALE;
	else
		return sock;
	sockfd_put(sock);
	return ERR_PTR(err);
}

/* Our own reference to the socket's file, and the one that fdget() takes in a shared table. */
static int ss_device_references(const struct ss_argument *arg, const struct socket *sock)
{
	return 1 + (arg->via == sock->sk && atomic_read(&current->files->count) > 1);
}

static int ss_device_layout(struct ss_argument *arg)
{
	if ((arg->layout.flags & ~SPLITSTACK_LAYOUT_OPTIONAL) || arg->layout.reserved)
		return -EINVAL;
	arg->layout.features = SS_FEATURES;
	return ss_slot_layout(&arg->layout);
}

static int ss_device_migrate(struct ss_argument *arg)
{
	struct splitstack_migrate *request = &arg->migrate;
	struct socket *sock;
	int err;

	if ((request->flags & ~SS_MIGRATE_FLAGS) || request->spin_us > SPLITSTACK_SPIN_MAX ||
	    (request->flags & SS_MIGRATE_ACK) == SS_MIGRATE_ACK)
		return -EINVAL;
	sock = ss_device_socket(request->fd, request->cookie);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	err = ss_migrate(sock, request, ss_device_references(arg, sock));
	sockfd_put(sock);
	return err;
}

static int ss_device_return(struct ss_argument *arg)
{
	struct ss_session *s;
	struct socket *sock;

	if (arg->ret.flags & ~SPLITSTACK_RETURN_BULK)
		return -EINVAL;
	sock = ss_device_socket(arg->ret.fd, 0);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	s = ss_table_find(sock->sk);
	if (s)
		ss_session_recall(s, arg->ret.flags ? SPLITSTACK_REASON_BULK :
						      SPLITSTACK_REASON_RETURNED);
	sockfd_put(sock);
	return 0;
}

static int ss_device_query(struct ss_argument *arg)
{
	struct splitstack_query *query = &arg->query;
	struct ss_session *s;
	struct socket *sock;

	if (query->flags || query->reserved)
		return -EINVAL;
	sock = ss_device_socket(query->fd, 0);
	if (IS_ERR(sock))
		return PTR_ERR(sock);

	*query = (struct splitstack_query) {
		.fd = query->fd,
		.cookie = ss_sock_cookie(sock->sk),
		.family = sock->sk->sk_family,
		.protocol = sock->sk->sk_protocol,
	};
	s = ss_table_find(sock->sk);
	if (s) {
		ss_session_service(s);
		query->migrated = ss_session_is_lent(s);
		query->reason = READ_ONCE(s->reason);
		query->migrations = READ_ONCE(s->migrations);
		query->recalls = READ_ONCE(s->recalls);
		query->tx_bytes = atomic64_read(&s->tx_bytes);
		query->rx_bytes = atomic64_read(&s->rx_bytes);
	}
	sockfd_put(sock);
	return 0;
}

/* Fills the caller's structure, be it shorter or longer than ours. */
static int ss_device_copy_out(void __user *to, size_t size, const void *from, size_t known)
{
	if (copy_to_user(to, from, min(size, known)))
		return -EFAULT;
	return size > known && clear_user(to + known, size - known) ? -EFAULT : 0;
}

static int ss_device_stats(void __user *to, size_t size)
{
	struct splitstack_stats *stats = kmalloc(sizeof(*stats), GFP_KERNEL);
	int err;

	if (!stats)
		return -ENOMEM;
	ss_net_read_stats(current->nsproxy->net_ns, stats);
	err = ss_device_copy_out(to, size, stats, sizeof(*stats));
	kfree(stats);
	return err;
}

static int ss_device_list(struct ss_argument *arg)
{
	struct splitstack_list *list = &arg->list;
	void __user *to = u64_to_user_ptr(list->sessions);
	struct splitstack_session *sessions;
	int err = 0;
	u32 i;

	if (list->size < offsetofend(struct splitstack_session, rx_total) ||
	    list->size > SS_LIST_SIZE_MAX)
		return -EINVAL;
	sessions = ss_admin_list(list);
	if (IS_ERR(sessions))
		return PTR_ERR(sessions);
	for (i = 0; i < list->count && !err; i++, to += list->size) {
		err = ss_device_copy_out(to, list->size, &sessions[i], sizeof(*sessions));
		cond_resched();
	}
	kvfree(sessions);
	return err;
}

static int ss_device_recall(struct ss_argument *arg)
{
	if ((arg->recall.flags & ~SPLITSTACK_RECALL_KEEP) || arg->recall.reserved)
		return -EINVAL;
	return ss_admin_recall(&arg->recall);
}

static int ss_device_host(struct ss_argument *arg)
{
	struct splitstack_host *host = &arg->host;

	if (host->flags && host->flags != SPLITSTACK_HOST_ENABLE &&
	    host->flags != SPLITSTACK_HOST_DISABLE)
		return -EINVAL;
	if (host->flags && !capable(CAP_NET_ADMIN))
		return -EPERM;
	if (host->flags)
		ss_admin_switch(host->flags == SPLITSTACK_HOST_ENABLE);
	ss_admin_describe_host(host);
	return 0;
}

static int ss_device_spin(struct ss_argument *arg)
{
	return ss_spin(&arg->spin);
}

static int ss_device_attach(struct ss_argument *arg)
{
	return ss_journal_attach(&arg->attach);
}

static int ss_device_tally(struct file *file, void __user *to, size_t size)
{
	struct splitstack_tally sum;

	return ss_tally_read(file, &sum) ?: ss_device_copy_out(to, size, &sum, sizeof(sum));
}

static int ss_device_enrol(struct ss_argument *arg)
{
	u32 reason = arg->enrol.reason;
	struct socket *sock;
	int err;

	if (reason && reason != SPLITSTACK_REASON_LIMIT && reason != SPLITSTACK_REASON_MEMORY)
		return -EINVAL;
	sock = ss_device_socket(arg->enrol.fd, 0);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	err = ss_migrate_enrol(sock, &arg->enrol, ss_device_references(arg, sock));
	sockfd_put(sock);
	return err;
}

static int ss_device_ring(struct ss_argument *arg)
{
	return ss_batch_ring(&arg->ring);
}

static int ss_device_arm(struct ss_argument *arg)
{
	return ss_batch_arm(&arg->arm);
}

static int ss_device_join(struct ss_argument *arg)
{
	struct socket *sock;
	int err;

	if (arg->join.flags || arg->join.reserved)
		return -EINVAL;
	sock = ss_device_socket(arg->join.fd, arg->join.cookie);
	if (IS_ERR(sock))
		return PTR_ERR(sock);
	err = ss_shortcut_join(sock->sk, &arg->join);
	sockfd_put(sock);
	return err;
}

static int ss_device_watch(struct ss_argument *arg)
{
	return ss_spin_watch(&arg->watch);
}

static int ss_device_map(struct ss_argument *arg)
{
	struct splitstack_map *map = &arg->map;
	unsigned long address;

	if (map->length > ULONG_MAX || map->offset > ULONG_MAX)
		return -EINVAL;
	address = vm_mmap(arg->device, 0, map->length, PROT_READ | PROT_WRITE, MAP_SHARED,
			  map->offset);
	map->address = address;
	return IS_ERR_VALUE(address) ? address : 0;
}

struct ss_command {
	unsigned int cmd;
	size_t min_size;	/* of the structure when it was first released */
	int (*run)(struct ss_argument *arg);
};

static const struct ss_command ss_commands[] = {
	{ SPLITSTACK_IOC_RING, offsetofend(struct splitstack_ring, flags), ss_device_ring },
	{ SPLITSTACK_IOC_ARM, offsetofend(struct splitstack_arm, reserved), ss_device_arm },
	{ SPLITSTACK_IOC_SPIN, offsetofend(struct splitstack_spin, reserved), ss_device_spin },
	{ SPLITSTACK_IOC_WATCH, offsetofend(struct splitstack_watch, reserved), ss_device_watch },
	{ SPLITSTACK_IOC_ATTACH, offsetofend(struct splitstack_attach, flags), ss_device_attach },
	{ SPLITSTACK_IOC_LAYOUT, offsetofend(struct splitstack_layout, rx_offset),
	  ss_device_layout },
	{ SPLITSTACK_IOC_MIGRATE, offsetofend(struct splitstack_migrate, queued),
	  ss_device_migrate },
	{ SPLITSTACK_IOC_RETURN, offsetofend(struct splitstack_return, flags),
	  ss_device_return },
	{ SPLITSTACK_IOC_QUERY, offsetofend(struct splitstack_query, rx_bytes),
	  ss_device_query },
	{ SPLITSTACK_IOC_LIST, offsetofend(struct splitstack_list, total), ss_device_list },
	{ SPLITSTACK_IOC_RECALL, offsetofend(struct splitstack_recall, reserved),
	  ss_device_recall },
	{ SPLITSTACK_IOC_HOST, offsetofend(struct splitstack_host, rx_detours), ss_device_host },
	{ SPLITSTACK_IOC_ENROL, offsetofend(struct splitstack_enrol, reason), ss_device_enrol },
	{ SPLITSTACK_IOC_JOIN, offsetofend(struct splitstack_join, tx_offset), ss_device_join },
	{ SPLITSTACK_IOC_MAP, offsetofend(struct splitstack_map, address), ss_device_map },
};

static int ss_device_run(const struct ss_command *command, struct ss_argument *arg,
			 void __user *user, size_t size)
{
	bool replies = _IOC_DIR(command->cmd) & _IOC_READ;
	size_t known = _IOC_SIZE(command->cmd);
	int err;

	if (size < command->min_size)
		return -EINVAL;
	err = copy_struct_from_user(arg, known, user, size);
	/* Find out that the reply cannot be written before anything has changed. */
	if (!err && replies)
		err = ss_device_copy_out(user, size, arg, known);
	if (err)
		return err;

	err = command->run(arg);
	if (replies && (!err || err == -EAGAIN))
		err = ss_device_copy_out(user, size, arg, known) ?: err;
	return err;
}

static bool ss_device_is_command(unsigned int cmd, unsigned int known)
{
	return !((cmd ^ known) & ~IOCSIZE_MASK);
}

static int ss_device_dispatch(struct file *file, const struct sock *via, unsigned int cmd,
			      void __user *user)
{
	struct ss_argument arg;
	int i;

	arg.device = file;
	arg.via = via;
	for (i = 0; i < ARRAY_SIZE(ss_commands); i++)
		if (ss_device_is_command(cmd, ss_commands[i].cmd))
			return ss_device_run(&ss_commands[i], &arg, user, _IOC_SIZE(cmd));
	if (ss_device_is_command(cmd, SPLITSTACK_IOC_STATS))
		return ss_device_stats(user, _IOC_SIZE(cmd));
	if (ss_device_is_command(cmd, SPLITSTACK_IOC_TALLY))
		return ss_device_tally(file, user, _IOC_SIZE(cmd));
	return -ENOTTY;
}

static long ss_device_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return ss_device_dispatch(file, NULL, cmd, (void __user *)arg);
}

/* SPLITSTACK_SO_CALL. Anyone can get here, and needs a handle to get further. */
int ss_device_call(struct sock *sk, int name, void __user *value, int *len)
{
	struct splitstack_call call;
	struct file *file;
	int err;

	if (*len < (int)offsetofend(struct splitstack_call, flags) || *len > PAGE_SIZE)
		return -EINVAL;
	err = copy_struct_from_user(&call, sizeof(call), value, *len);
	if (err || call.flags)
		return err ?: -EINVAL;
	file = ss_handle_get(call.handle);
	if (!file)
		return -ENODEV;
	err = ss_device_dispatch(file, sk, call.request, u64_to_user_ptr(call.argument));
	fput(file);
	return err;
}

static struct nf_sockopt_ops ss_device_sockopt = {
	.pf = PF_INET,
	.get_optmin = SPLITSTACK_SO_CALL,
	.get_optmax = SPLITSTACK_SO_CALL + 1,
	.get = ss_device_call,
	.owner = THIS_MODULE,
};

static int ss_device_mmap(struct file *file, struct vm_area_struct *vma)
{
	switch (vma->vm_pgoff) {
	case SPLITSTACK_JOURNAL_OFFSET >> PAGE_SHIFT:
		return ss_journal_mmap(vma);
	case SPLITSTACK_BATCH_OFFSET >> PAGE_SHIFT:
		return ss_batch_mmap(vma);
	case SPLITSTACK_HANDLE_OFFSET >> PAGE_SHIFT:
		return ss_handle_mmap(vma);
	default:
		return ss_slot_mmap(vma);
	}
}

static int ss_device_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;	/* its tally */
	return 0;
}

static int ss_device_release(struct inode *inode, struct file *file)
{
	ss_tally_close(file);
	return 0;
}

static const struct file_operations ss_device_fops = {
	.owner = THIS_MODULE,
	.open = ss_device_open,
	.release = ss_device_release,
	.unlocked_ioctl = ss_device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = ss_device_mmap,
	.llseek = noop_llseek,
};

static struct miscdevice ss_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "splitstack",
	.fops = &ss_device_fops,
	.mode = 0660,
};

int __init ss_device_init(void)
{
	int err = nf_register_sockopt(&ss_device_sockopt);

	if (err)
		return err;
	err = misc_register(&ss_device);
	if (err)
		nf_unregister_sockopt(&ss_device_sockopt);
	return err;
}

void ss_device_exit(void)
{
	misc_deregister(&ss_device);
	nf_unregister_sockopt(&ss_device_sockopt);
}
