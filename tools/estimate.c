// SPDX-License-Identifier: MIT
/*
 * A figure is a ratio of sums, so a busy interval weighs more than a quiet one. Its uncertainty
 * is the jackknife's: from how the figure moves as each round in turn is left out. A round's two
 * intervals go together, so a drift of the load that they share cancels out.
 */
#include <math.h>

#include "estimate.h"

static void round_add(struct round *sum, const struct round *round, double times)
{
	for (int side = 0; side < SIDES; side++)
		for (int i = 0; i < COUNTS; i++)
			sum->of[side][i] += times * round->of[side][i];
}

struct round rounds_sum(const struct round *rounds, size_t count)
{
	struct round sum = {};

	for (size_t i = 0; i < count; i++)
		round_add(&sum, &rounds[i], 1);
	return sum;
}

/* The 97.5% quantile of Student's t, by Fisher's expansion. */
static double student(double freedom)
{
	return 1.960 + (2.372 + (2.823 + (2.556 + 1.590 / freedom) / freedom) / freedom) / freedom;
}

/* With SIDES for @side, the change. */
static double evaluate(const struct round *sum, figure_fn *figure, enum side side)
{
	return side == SIDES ? 100 * (figure(sum, ON) / figure(sum, OFF) - 1) : figure(sum, side);
}

static struct estimate estimate(const struct round *rounds, size_t count, figure_fn *figure,
				enum side side)
{
	const struct round all = rounds_sum(rounds, count);
	double value = evaluate(&all, figure, side), n = (double)count, squares = 0;

	for (size_t i = 0; i < count; i++) {
		struct round rest = all;
		double shift;

		round_add(&rest, &rounds[i], -1);
		shift = evaluate(&rest, figure, side) - value;
		squares += shift * shift;
	}
	return (struct estimate) { value, student(n - 1) * sqrt(squares * (n - 1) / n) };
}

struct comparison rounds_compare(const struct round *rounds, size_t count, figure_fn *figure)
{
	return (struct comparison) {
		.of[OFF] = estimate(rounds, count, figure, OFF),
		.of[ON] = estimate(rounds, count, figure, ON),
		.change = estimate(rounds, count, figure, SIDES),
	};
}
