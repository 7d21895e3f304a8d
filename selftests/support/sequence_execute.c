// SPDX-License-Identifier: GPL-2.0
/* Running a sequence, with the pair at rest wherever a result could depend on it. */
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "sequence_stage.h"
#include "uapi/splitstack.h"

static volatile sig_atomic_t sigpipes, overdue;

static void execute_note_signal(int number)
{
	sigpipes += number == SIGPIPE;
	overdue |= number == SIGALRM;
}

/* The alarm turns a call that hangs into one that stalls. */
static void execute_catch_signals(void)
{
	struct sigaction action = { .sa_handler = execute_note_signal };

	sigaction(SIGPIPE, &action, NULL);
	sigaction(SIGALRM, &action, NULL);
	overdue = false;
	alarm(2 * STAGE_PATIENCE_S);
}

/*
 * A timer or an ACK may release held bytes at any time. Only their
 * sender's further writing, uncorking and shutdown do not show whether one has.
 */
static bool execute_may_hold(const struct stage *stage, const struct step *step)
{
	if (stage->ending || stage->ends[!step->end].held)
		return false;
	if (step->call == STEP_SETSOCKOPT)
		return sequence_options[step->option].level == SOL_TCP;
	return step->call == STEP_SHUTDOWN || (step_sends(step) && !(step->flags & MSG_OOB));
}

static bool execute_must_settle_before(const struct stage *stage, const struct step *step)
{
	return stage->tcp && (stage->ends[0].held || stage->ends[1].held) &&
	       !execute_may_hold(stage, step);
}

static bool execute_must_settle_after(const struct stage *stage, const struct step *step)
{
	if (stage->tcp)
		return !stage->ends[step->end].held || !execute_may_hold(stage, step);
	return step_sends(step) || step->call == STEP_STRANGER ||
	       (step->call == STEP_SETSOCKOPT &&
		sequence_options[step->option].level == IPPROTO_UDP);
}

static void execute_call(const struct act *act)
{
	sigpipes = 0;
	errno = 0;
	if (step_sends(act->step))
		act_send(act);
	else if (step_receives(act->step))
		act_receive(act);
	else
		act_control(act);
	act->result->sigpipes = sigpipes;
	act->result->stalled |= overdue;
	act->stage->ending |= act->step->call >= STEP_SHUTDOWN;
}

static bool execute_is_migrated(const struct stage *stage, int fd)
{
	struct splitstack_query query = { .fd = fd };

	if (stage->device < 0)
		return socket_info(fd).migrated;
	return !ioctl(stage->device, SPLITSTACK_IOC_QUERY, &query) && query.migrated;
}

static void execute_step(struct stage *stage, const struct step *step, bool watched,
			 struct step_result *result, struct sequence_tally *tally)
{
	struct act act = {
		.stage = stage,
		.step = step,
		.self = &stage->ends[step->end],
		.peer = &stage->ends[!step->end],
		.result = result,
	};

	if (!act.self->aliases)
		return;
	act.fd = act.self->fds[step->alias % act.self->aliases];
	if (execute_must_settle_before(stage, step) && !stage_settle(stage))
		result->stalled = true;
	tally->calls++;
	tally->watched += watched;
	tally->migrated += watched && execute_is_migrated(stage, act.fd);
	execute_call(&act);
	if (execute_must_settle_after(stage, step) && !stage_settle(stage))
		result->stalled = true;
}

void sequence_execute(struct stage *stage, const struct sequence *seq, bool may_migrate,
		      struct sequence_trace *trace)
{
	memset(trace, 0, sizeof(*trace));
	execute_catch_signals();
	stage_warm_up(stage, seq->warm_up);
	for (unsigned int i = 0; i < seq->count; i++) {
		execute_step(stage, &seq->steps[i], may_migrate && seq->watched,
			     &trace->results[i], &trace->tally);
		if (trace->results[i].stalled)
			break;
	}
	alarm(0);
}
