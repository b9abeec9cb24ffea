// pingpong N [apart]: two processes pass a byte back and forth N times on one CPU, so each turn is a
// sleep, a wake-up and a switch. Apart, each has a CPU, and may be woken while it goes to sleep.
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
	int there[2], back[2], is_parent, cpu = sched_getcpu();
	cpu_set_t one;
	char byte = 0;

	if (count < 2 || pipe(there) || pipe(back))
		return 2;
	is_parent = fork();
	CPU_ZERO(&one);
	CPU_SET(count > 2 ? !is_parent : cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (long left = atol(words[1]); left > 0; left--) {
		if (is_parent ? write(there[1], &byte, 1) < 1 || read(back[0], &byte, 1) < 1 :
				read(there[0], &byte, 1) < 1 || write(back[1], &byte, 1) < 1)
			return 1;
	}
	if (is_parent)
		wait(0);
	return 0;
}
