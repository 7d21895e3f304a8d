// SPDX-License-Identifier: GPL-2.0
/* /dev/splitstack: its file, its mappings, and the ioctls that are about those. */
#include <linux/miscdevice.h>
#include <linux/mman.h>
#include <linux/module.h>

#include "control/control.h"
#include "core/page.h"

static int ss_device_layout(void *arg, const struct ss_caller *caller)
{
	struct splitstack_layout *layout = arg;
	struct ss_part *const *part;

	if ((layout->flags & ~SPLITSTACK_LAYOUT_OPTIONAL) || layout->reserved)
		return -EINVAL;
	layout->features = 0;
	for (part = ss_parts; *part; part++)
		layout->features |= (*part)->features;
	return ss_slot_layout(layout);
}

static int ss_device_map(void *arg, const struct ss_caller *caller)
{
	struct splitstack_map *map = arg;
	unsigned long address;

	if (map->length > ULONG_MAX || map->offset > ULONG_MAX)
		return -EINVAL;
	address = vm_mmap(caller->device, 0, map->length, PROT_READ | PROT_WRITE, MAP_SHARED,
			  map->offset);
	map->address = address;
	return IS_ERR_VALUE(address) ? address : 0;
}

static long ss_device_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return ss_command_run(file, NULL, cmd, (void __user *)arg);
}

static int ss_device_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct ss_part *const *part;

	if (vma->vm_pgoff == SPLITSTACK_HANDLE_OFFSET >> PAGE_SHIFT)
		return ss_command_map_handle(vma);
	for (part = ss_parts; *part; part++)
		if ((*part)->page && vma->vm_pgoff == (*part)->page->offset >> PAGE_SHIFT)
			return ss_page_mmap(vma, (*part)->page);
	return ss_slot_mmap(vma);
}

static int ss_device_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;	/* its summary */
	return 0;
}

static int ss_device_release(struct inode *inode, struct file *file)
{
	ss_tell_parts(closed, file);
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

static struct nf_sockopt_ops ss_device_sockopt = {
	.pf = PF_INET,
	.get_optmin = SPLITSTACK_SO_CALL,
	.get_optmax = SPLITSTACK_SO_CALL + 1,
	.get = ss_command_by_socket,
	.owner = THIS_MODULE,
};

static int ss_device_init(void)
{
	int err = nf_register_sockopt(&ss_device_sockopt);

	if (err)
		return err;
	err = misc_register(&ss_device);
	if (err)
		nf_unregister_sockopt(&ss_device_sockopt);
	return err;
}

static void ss_device_exit(void)
{
	misc_deregister(&ss_device);
	nf_unregister_sockopt(&ss_device_sockopt);
}

struct ss_part ss_device_part = {
	.init = ss_device_init,
	.exit = ss_device_exit,
	.features = SPLITSTACK_FEATURE_OPTIONAL | SPLITSTACK_FEATURE_CALL,
	.commands = {
		SS_COMMAND(LAYOUT, layout, rx_offset, ss_device_layout),
		SS_COMMAND(MAP, map, address, ss_device_map),
	},
};
