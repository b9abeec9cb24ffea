// Makes threads contend for a kernel lock.
//
//	kernel_locks mmap THREADS ROUNDS         each maps and fills memory, and unmaps it
//	kernel_locks write THREADS ROUNDS FILE   each overwrites the start of one file
//	kernel_locks share THREADS ROUNDS FILE   the same through one descriptor, whose position has a mutex

#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BYTES (1 << 20)
#define MAX_THREADS 64

static int rounds;
static int shared = -1;
static const char *path;

static void *map_memory(void *unused)
{
	for (int i = 0; i < rounds; i++) {
		void *memory = mmap(0, BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		if (memory == MAP_FAILED || munmap(memory, BYTES))
			exit(1);
	}
	return unused;
}

static void *write_file(void *unused)
{
	static char data[BYTES];
	int fd = shared >= 0 ? shared : open(path, O_WRONLY | O_CREAT, 0600);

	for (int i = 0; i < rounds; i++) {
		if (lseek(fd, 0, SEEK_SET) || write(fd, data, BYTES) != BYTES)
			exit(1);
	}
	return unused;
}

int main(int count, char **arguments)
{
	pthread_t threads[MAX_THREADS];
	int wanted = count > 3 ? atoi(arguments[2]) : 0;

	if (wanted < 1 || wanted > MAX_THREADS)
		return 2;
	rounds = atoi(arguments[3]);
	path = arguments[4];
	if (!strcmp(arguments[1], "share"))
		shared = open(path, O_WRONLY | O_CREAT, 0600);
	for (int i = 0; i < wanted; i++)
		pthread_create(&threads[i], 0, strcmp(arguments[1], "mmap") ? write_file : map_memory, 0);
	for (int i = 0; i < wanted; i++)
		pthread_join(threads[i], 0);
	return 0;
}
