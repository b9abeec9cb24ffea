// frames MODE
// Spends 300 ms of CPU time in burn(), which MODE reaches in a way that is hard to unwind.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void tally(int amount)
{
	sink += amount; // the inlined line
}

__attribute__((noipa)) static void burn(int ms)
{
#ifdef LOOPING_TABLES
	// DW_CFA_def_cfa_expression, with a DW_OP_skip to itself.
	asm(".cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff");
#endif
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		for (int i = 0; i < 100000; i++) tally(i); // the inlining line
}

static int compare(const void *a, const void *b)
{
	burn(300);
	return *(const int *)a - *(const int *)b;
}

static void on_signal(int number)
{
	burn(300);
	sink += number;
}

__attribute__((noipa)) static void interrupted(void)
{
	signal(SIGUSR1, on_signal);
	sink += raise(SIGUSR1);
}

// Its frame is larger than the copy of the stack.
__attribute__((noipa)) static void vast(void)
{
	volatile char frame[100000];

	frame[sink % sizeof(frame)] = 0;
	burn(300);
	sink += frame[0];
}

static void *survivor(void *first)
{
	pthread_join((pthread_t)first, NULL);
	fputs("ready\n", stderr);
	for (int i = 0; i < 10000; i++)
		burn(10);
	return NULL;
}

int main(int count, char **words)
{
	const char *mode = words[count - 1];
	int pair[] = { 2, 1 };
	pthread_t thread;

	if (!strcmp(mode, "callback"))
		qsort(pair, 2, sizeof(*pair), compare);
	if (!strcmp(mode, "signal"))
		interrupted();
	if (!strcmp(mode, "vast"))
		vast();
	if (!strcmp(mode, "leave") && !pthread_create(&thread, NULL, survivor, (void *)pthread_self()))
		pthread_exit(NULL);
	return 0;
}
