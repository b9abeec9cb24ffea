// `rare` ends by jumping to `hot`, which needs -O2. With -DLIBRARY this is those two, and with -DCALLER
// the rest. It says whether calling `hot` by itself hit a breakpoint.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void hot(int ms), rare(int ms);

#ifndef CALLER
__attribute__((noipa)) void hot(int ms)
{
	static volatile int calls;

	usleep(1000 * ms);
	calls++;
}

__attribute__((noipa)) void rare(int ms) { hot(ms + 1); }
#endif

#ifndef LIBRARY
// The kernel maps this page into a process when it first steps over a breakpoint.
static int has_trapped(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4096];

	while (fgets(line, sizeof(line), maps)) {
		if (strstr(line, "[uprobes]"))
			return 1;
	}
	return 0;
}

int main(void)
{
	hot(0);
	puts(has_trapped() ? "trapped" : "not trapped");
	rare(4);
	return fflush(stdout);
}
#endif
