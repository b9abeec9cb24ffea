// The benchmarks' loads. Each stops itself until its tracer is ready, stays on one CPU, and prints
// what it measured as JSON.
//
//   load futex N       two threads take N turns each through a futex, and time their waits
//   load calls N       calls traced_function N times
//   load spin N        computes for N million steps
//   load reads N DISK  reads N blocks, one at a time
//   load cached N FILE reads the first block of a file N times, from the page cache
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long rounds, *waits;
static atomic_long waited, calls;
static atomic_int turn;

static long now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void *take_turns(void *side)
{
	int mine = side != 0;

	for (long round = 0; round < rounds; round++) {
		while (turn != mine) {
			long start = now(CLOCK_MONOTONIC);

			syscall(SYS_futex, &turn, FUTEX_WAIT_PRIVATE, !mine, 0);
			waits[waited++ % (2 * rounds)] = now(CLOCK_MONOTONIC) - start;
			calls++;
		}
		turn = !mine;
		syscall(SYS_futex, &turn, FUTEX_WAKE_PRIVATE, 1);
		calls++;
	}
	return 0;
}

__attribute__((noipa)) long traced_function(long value)
{
	return value * 31 + 7;
}

static void run(const char *kind, const char *path)
{
	static char block[4096] __attribute__((aligned(4096)));
	volatile long sink = 0;
	pthread_t other;

	if (!strcmp(kind, "futex")) {
		pthread_create(&other, 0, take_turns, &turn);
		take_turns(0);
		pthread_join(other, 0);
	} else if (!strcmp(kind, "calls")) {
		for (long call = 0; call < rounds; call++)
			sink = traced_function(sink) & 0xffff;
	} else if (!strcmp(kind, "spin")) {
		for (long step = 0; step < rounds * 1000000; step++)
			sink++;
	} else if (!strcmp(kind, "cached")) {
		for (long file = open(path, O_RDONLY), read = 0; read < rounds; read++) {
			if (pread(file, block, sizeof(block), 0) < 0)
				abort();
		}
	} else {
		for (long disk = open(path, O_RDONLY | O_DIRECT), read = 0; read < rounds; read++) {
			if (pread(disk, block, sizeof(block), read % 1024 * sizeof(block)) < 0)
				abort();
		}
	}
}

static int by_value(const void *a, const void *b)
{
	return (*(long *)a > *(long *)b) - (*(long *)a < *(long *)b);
}

int main(int count, char **words)
{
	long cpu_ns, kept, sum = 0;
	cpu_set_t one;

	if (count < 3)
		return 2;
	rounds = atol(words[2]);
	waits = memset(malloc(2 * rounds * sizeof(long)), 1, 2 * rounds * sizeof(long));
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	raise(SIGSTOP);
	cpu_ns = -now(CLOCK_PROCESS_CPUTIME_ID);
	run(words[1], words[3]);
	cpu_ns += now(CLOCK_PROCESS_CPUTIME_ID);

	kept = waited < 2 * rounds ? waited : 2 * rounds;
	qsort(waits, kept, sizeof(long), by_value);
	for (long i = 0; i < kept; i++)
		sum += waits[i];
	printf("{\"cpu_ns\": %ld, \"calls\": %ld, \"mean_ns\": %ld, \"p99_ns\": %ld}\n", cpu_ns, (long)calls,
	       kept ? sum / kept : 0, kept ? waits[kept * 99 / 100] : 0);
	fflush(stdout);
	// Tracers that name frames as they end need it alive.
	raise(SIGSTOP);
	return 0;
}
