// two_loops MS A B: spends MS of CPU time in first() and second(), as A to B. Prints the share
// that first() had by the thread's own clock.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { STEPS = 1000003 };

__attribute__((noinline)) static void first(long steps)
{
	for (volatile long step = 0; step < steps; step++) {}
}

__attribute__((noinline)) static void second(long steps)
{
	for (volatile long step = steps; step > 0; step--) {}
}

static double cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	double total = atof(argv[1]), a = atof(argv[2]), b = atof(argv[3]), spent[2] = {0, 0};
	while (spent[0] + spent[1] < total) {
		int is_second = spent[0] * b > spent[1] * a;
		// Turns of one length could fall in step with the samples.
		long steps = STEPS / 2 + rand() % STEPS;
		double start = cpu_ms();
		if (is_second)
			second(steps);
		else
			first(steps);
		spent[is_second] += cpu_ms() - start;
	}
	printf("%f\n", spent[0] / (spent[0] + spent[1]));
}
