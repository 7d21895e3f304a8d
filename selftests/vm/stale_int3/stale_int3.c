// SPDX-License-Identifier: GPL-2.0
/*
 * Let a test guest survive a race in the multi-threaded TCG of QEMU 7.2.
 *
 * Linux patches live code (a static key, as for the first netfilter hook) by
 * way of a temporary int3. If another CPU translates that code just as the int3
 * is removed, QEMU keeps the translation, and the guest traps for ever on an
 * int3 that is not in its memory. Writing to the byte again makes QEMU drop the
 * translation, and the instruction can then be retried.
 */
#include <linux/ftrace.h>
#include <linux/jiffies.h>
#include <linux/kdebug.h>
#include <linux/module.h>
#include <asm/processor.h>
#include <asm/special_insns.h>
#include <asm/text-patching.h>

static DEFINE_PER_CPU(unsigned long, retried) = INITIAL_JIFFIES;

static u8 *trap_address(struct pt_regs *regs)
{
	return (u8 *)regs->ip - INT3_INSN_SIZE;
}

/* Interrupts are off. The write is atomic so as not to undo a new patch. */
static void drop_translation(u8 *code)
{
	unsigned long cr0 = read_cr0();

	asm volatile("mov %1, %%cr0; lock orb $0, %0; mov %2, %%cr0"
		     : "+m" (*code) : "r" (cr0 & ~X86_CR0_WP), "r" (cr0) : "memory", "cc");
}

static int retry_trap(struct notifier_block *block, unsigned long event, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	u8 *code;

	if (event != DIE_INT3 || user_mode(regs))
		return NOTIFY_DONE;
	code = trap_address(regs);
	/* An int3 in memory may be the next patch beginning; a real one comes straight back. */
	if (READ_ONCE(*code) == INT3_INSN_OPCODE) {
		if (time_is_after_eq_jiffies(__this_cpu_read(retried)))
			return NOTIFY_DONE;
		__this_cpu_write(retried, jiffies);
	}
	drop_translation(code);
	regs->ip = (unsigned long)code;
	return NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = retry_trap };

#ifdef CONFIG_KPROBES
/* In Linux 6.1 kprobes retries the instruction itself, and no notifier is called. */
static void notrace before_kprobe_handler(unsigned long ip, unsigned long parent_ip,
					  struct ftrace_ops *ops, struct ftrace_regs *call)
{
	struct pt_regs *regs = (void *)regs_get_kernel_argument(ftrace_get_regs(call), 0);

	if (!user_mode(regs) && READ_ONCE(*trap_address(regs)) != INT3_INSN_OPCODE)
		drop_translation(trap_address(regs));
}

static struct ftrace_ops tracer = {
	.func = before_kprobe_handler,
	.flags = FTRACE_OPS_FL_SAVE_REGS,
};

static int __init precede_kprobes(void)
{
	char handler[] = "kprobe_int3_handler";

	return ftrace_set_filter(&tracer, handler, strlen(handler), 1) ?:
	       register_ftrace_function(&tracer);
}
#else
static int __init precede_kprobes(void)
{
	return 0;
}
#endif

static int __init stale_int3_init(void)
{
	if (!strstr(boot_cpu_data.x86_model_id, "QEMU TCG"))
		return -ENODEV;
	return precede_kprobes() ?: register_die_notifier(&notifier);
}
module_init(stale_int3_init);

MODULE_DESCRIPTION("Recover from QEMU's stale translations of patched code");
MODULE_LICENSE("GPL");
