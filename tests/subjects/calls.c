// Calls functions in known ways, and prints its own account of them as JSON.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PROBED __attribute__((noipa))
#define MS 1000000L

static volatile long sink;

static long clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long now(void) { return clock_ns(CLOCK_MONOTONIC); }

static void spin(clockid_t clock, long ns)
{
	for (long end = clock_ns(clock) + ns; clock_ns(clock) < end;)
		;
}

PROBED void work(int number) { spin(CLOCK_MONOTONIC, number % 50 ? MS : 40 * MS); }
PROBED void tick(void) { sink++; }
void tock(void) __attribute__((alias("tick")));

static long level_ns[2000];

PROBED void descend(int level, int levels, long ns)
{
	spin(CLOCK_MONOTONIC, ns);
	if (level + 1 < levels) {
		long start = now();

		descend(level + 1, levels, ns);
		level_ns[level + 1] = now() - start;
	}
}

static void timed(int calls, int levels, long ns_a_level)
{
	long start;

	printf("{\"work_ns\": [");
	for (int number = 1; number <= calls; number++) {
		start = now();
		work(number);
		printf("%ld%s", now() - start, number < calls ? "," : "");
	}
	start = now();
	descend(0, levels, ns_a_level);
	level_ns[0] = now() - start;
	printf("], \"level_ns\": [");
	for (int level = 0; level < levels; level++)
		printf("%ld%s", level_ns[level], level + 1 < levels ? "," : "");
	puts("]}");
}

static void *tick_often(void *times)
{
	for (long i = 0; i < (long)times; i++)
		tick();
	return NULL;
}

// Thread n ticks n thousand times.
static void threads(void)
{
	pthread_t all[4];

	for (long i = 0; i < 4; i++)
		pthread_create(&all[i], NULL, tick_often, (void *)(1000 * (i + 1)));
	for (int i = 0; i < 4; i++)
		pthread_join(all[i], NULL);
}

static jmp_buf landing;
static ucontext_t home, fiber;

PROBED void end_by_longjmp(int jumps) { if (jumps) longjmp(landing, 1); }
PROBED void end_by_thread_exit(void) { syscall(SYS_exit, 0); sink++; }
PROBED void end_by_exit(void) { _exit(0); }
PROBED void end_by_exec(void) { execl("/bin/true", "true", NULL); abort(); }
PROBED int end_twice(void) { return fork() > 0; }
PROBED void end_on_another_stack(void) { swapcontext(&fiber, &home); sink++; }
static void *leave_thread(void *unused) { end_by_thread_exit(); return unused; }

static void endings(void)
{
	static char stack[1 << 16];
	pthread_t thread;

	for (volatile int i = 0; i < 6; i++) {
		if (!setjmp(landing))
			end_by_longjmp(i % 2 == 0);
	}
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &home;
	makecontext(&fiber, end_on_another_stack, 0);
	swapcontext(&home, &fiber);
	swapcontext(&home, &fiber);
	pthread_create(&thread, NULL, leave_thread, NULL);
	pthread_join(thread, NULL);
	if (!end_twice())
		end_by_exec();
	wait(NULL);
	end_by_exit();
}

static sigset_t go;

static void announce(const char *what) { fprintf(stderr, "%s\n", what); }
PROBED void begun_early(void) { announce("ready"); sigwaitinfo(&go, NULL); sink++; }
PROBED void hang(void) { announce("hanging"); sigwaitinfo(&go, NULL); sink++; }

static void *jump_and_sleep(void *unused)
{
	if (!setjmp(landing))
		end_by_longjmp(1);
	announce("jumped");
	pause();
	return unused;
}

// Waits for SIGUSR1, makes its calls, and waits for another.
static void serve(const char *library)
{
	void (*shared)(void) = library ? dlsym(dlopen(library, RTLD_NOW), "shared_tick") : tick;
	pthread_t thread;

	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	begun_early();
	pthread_create(&thread, NULL, tick_often, (void *)30);
	pthread_join(thread, NULL);
	for (int i = 0; i < 7; i++) {
		shared();
		sink += getppid();
	}
	pthread_create(&thread, NULL, jump_and_sleep, NULL);
	hang();
	tick();
}

// Each child ticks once. It takes turns with its parent, which ticks once it has ended.
static void forks(void)
{
	for (int i = 0; i < 40; i++) {
		pid_t child = fork();

		for (int turn = 0; turn < i % 4; turn++)
			sched_yield();
		if (!child) {
			tick();
			_exit(0);
		}
		wait(NULL);
		tick();
	}
}

static void forks_later(void)
{
	usleep(300000);
	forks();
}

static void *tick_when_asked(void *unused)
{
	usleep(300000);
	announce("alone");
	sigwaitinfo(&go, NULL);
	tick_often((void *)50);
	exit(unused != NULL);
}

// At SIGUSR1 its first thread ends. At the next, a thread that began just before that ticks 50 times.
static void leaderless(void)
{
	pthread_t thread;

	sigaddset(&go, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go, NULL);
	begun_early();
	pthread_create(&thread, NULL, tick_when_asked, NULL);
	pthread_exit(NULL);
}

static volatile sig_atomic_t is_asked;

static void ask(int signal) { is_asked = signal; }
PROBED void answer(void) { announce("answered"); sink++; }

// Ticks without a pause, and answers each SIGUSR1.
static void busy(void)
{
	signal(SIGUSR1, ask);
	announce("ready");
	for (;;) {
		tick();
		if (is_asked) {
			is_asked = 0;
			answer();
		}
	}
}

// Dies at any system call but write and exit_group.
static void confined(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		abort();
	tick_often((void *)100);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int is_held, is_wanted;
static long disk_ns, lock_ns, sleep_ns;

static void *hold_lock(void *unused)
{
	pthread_mutex_lock(&lock);
	is_held = 1;
	while (!is_wanted)
		usleep(1000);
	usleep(60000);
	pthread_mutex_unlock(&lock);
	return unused;
}

PROBED void request(int disk)
{
	static char block[4096] __attribute__((aligned(4096)));
	long start;

	spin(CLOCK_THREAD_CPUTIME_ID, 30 * MS);
	start = now();
	if (pread(disk, block, sizeof(block), 0) != sizeof(block))
		abort();
	disk_ns = now() - start;
	is_wanted = 1;
	pthread_mutex_lock(&lock);
	lock_ns = now() - start - disk_ns;
	usleep(90000);
	sleep_ns = now() - start - disk_ns - lock_ns;
}

static void mixed(const char *path)
{
	int disk = open(path, O_RDONLY | O_DIRECT);
	pthread_t holder;
	long cpu_ns;

	pthread_create(&holder, NULL, hold_lock, NULL);
	while (!is_held)
		usleep(1000);
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	request(disk);
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	printf("{\"on_cpu_ns\": %ld, \"block_ns\": %ld, \"futex_ns\": %ld, \"other_wait_ns\": %ld}\n", cpu_ns,
	       disk_ns, lock_ns, sleep_ns);
}

int main(int count, char **words)
{
	const char *mode = count > 1 ? words[1] : "";

	if (!strcmp(mode, "timed") && count == 5)
		timed(atoi(words[2]), atoi(words[3]), atol(words[4]));
	else if (!strcmp(mode, "threads"))
		threads();
	else if (!strcmp(mode, "endings"))
		endings();
	else if (!strcmp(mode, "serve"))
		serve(words[2]);
	else if (!strcmp(mode, "forks"))
		forks();
	else if (!strcmp(mode, "forks-later"))
		forks_later();
	else if (!strcmp(mode, "leaderless"))
		leaderless();
	else if (!strcmp(mode, "busy"))
		busy();
	else if (!strcmp(mode, "confined"))
		confined();
	else if (!strcmp(mode, "mixed") && count == 3)
		mixed(words[2]);
	else
		return 2;
	return 0;
}
