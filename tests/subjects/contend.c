// contend KIND THREADS HOLD_US GAP_US SECONDS: clients call lookup() and a compactor calls
// compact(), which holds their lock for HOLD_US and then rests for GAP_US.
//   mutex | rwlock | semaphore   the kind of lock
//   connections                  no compactor: clients hold a pool's one connection for HOLD_US
//   flock | fcntl                the kind of lock too, on a file
//   readers                      clients write under the rwlock, and a compactor reads
//   replies                      no compactor: clients ask a slow server under a mutex
//   deadlock                     two threads take two mutexes in opposite orders, and never end
//   idle                         pools of several designs get a small job each GAP_US
//   ticks                        clients wake often and work briefly, with no lock
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define NAMED __attribute__((noinline))

pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER, other_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore, requests, replies;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static int hold_us, gap_us, available = 1, events, poller, sockets[2];
static __thread int own_file;
static const char *kind;
static char shared_path[32];

static int is(const char *name)
{
	return !strcmp(kind, name);
}

NAMED void work(int rounds)
{
	for (volatile int i = 0; i < rounds * 500; i++)
		;
}

static inline __attribute__((always_inline)) void take_one(void)
{
	pthread_mutex_lock(&index_lock);
	while (!available)
		pthread_cond_wait(&changed, &index_lock);
	available--;
	pthread_mutex_unlock(&index_lock);
}

static inline __attribute__((always_inline)) void give_one(void)
{
	pthread_mutex_lock(&index_lock);
	available++;
	pthread_mutex_unlock(&index_lock);
	pthread_cond_signal(&changed);
}

// Each thread opens the file for itself, since the lock belongs to the open file.
static inline __attribute__((always_inline)) void lock_range(short type)
{
	struct flock range = { .l_type = type, .l_len = 1 };

	own_file = own_file ?: open(shared_path, O_RDWR);
	fcntl(own_file, F_OFD_SETLKW, &range);
}

static inline __attribute__((always_inline)) void locked(int is_compactor)
{
	char byte = 0;

	if (is("rwlock") || is("readers"))
		is_compactor == is("rwlock") ? pthread_rwlock_wrlock(&rwlock) : pthread_rwlock_rdlock(&rwlock);
	else if (is("flock"))
		flock(own_file = own_file ?: open("/proc/self/exe", O_RDONLY), LOCK_EX);
	else if (is("fcntl"))
		lock_range(F_WRLCK);
	else if (is("semaphore"))
		sem_wait(&semaphore);
	else
		pthread_mutex_lock(&index_lock);
	if (is("replies"))
		send(sockets[0], &byte, 1, 0), recv(sockets[0], &byte, 1, 0);
	is_compactor ? (void)usleep(hold_us) : work(2);
	if (is("rwlock") || is("readers"))
		pthread_rwlock_unlock(&rwlock);
	else if (is("flock"))
		flock(own_file, LOCK_UN);
	else if (is("fcntl"))
		lock_range(F_UNLCK);
	else if (is("semaphore"))
		sem_post(&semaphore);
	else
		pthread_mutex_unlock(&index_lock);
}

NAMED void lookup(void)
{
	if (is("ticks"))
		return work(50);
	if (!is("connections"))
		return locked(0);
	take_one();
	usleep(hold_us);
	give_one();
}

NAMED void compact(void)
{
	locked(1);
}

NAMED void cross(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(second);
	abort();
}

static void client(void)
{
	lookup();
	usleep(300);
}

static void compactor(void)
{
	compact();
	usleep(gap_us);
}

static void forwards(void)
{
	cross(&index_lock, &other_lock);
}

static void backwards(void)
{
	cross(&other_lock, &index_lock);
}

static void consumer(void)
{
	take_one();
	work(20);
}

static void server(void)
{
	sem_wait(&requests);
	work(20);
	sem_post(&replies);
}

// One thread at a time polls, and the others wait for their turn.
static void follower(void)
{
	struct epoll_event event;
	eventfd_t count;

	pthread_mutex_lock(&other_lock);
	epoll_wait(poller, &event, 1, -1);
	eventfd_read(events, &count);
	pthread_mutex_unlock(&other_lock);
	work(200);
}

// As the processes of Python's pools do.
static void reader(void)
{
	char byte;

	pthread_mutex_lock(&queue_lock);
	recv(sockets[1], &byte, 1, 0);
	pthread_mutex_unlock(&queue_lock);
	work(200);
}

static void replier(void)
{
	char byte;

	recv(sockets[1], &byte, 1, 0);
	usleep(hold_us);
	send(sockets[1], &byte, 1, 0);
}

static void stepper(void)
{
	pthread_barrier_wait(&barrier);
}

static void producer(void)
{
	give_one();
	sem_post(&requests);
	sem_wait(&replies);
	eventfd_write(events, 1);
	send(sockets[0], "", 1, 0);
	stepper();
	usleep(gap_us);
}

static void *repeat(void *step)
{
	for (;;)
		((void (*)(void))step)();
	return NULL;
}

static void start(int count, const char *name, void (*step)(void))
{
	char own[16];
	pthread_t thread;

	// A thread takes its creator's name.
	pthread_getname_np(pthread_self(), own, sizeof(own));
	pthread_setname_np(pthread_self(), name);
	while (count--)
		pthread_create(&thread, NULL, repeat, step);
	pthread_setname_np(pthread_self(), own);
}

int main(int count, char **arguments)
{
	struct epoll_event readable = { .events = EPOLLIN };
	int threads;

	if (count != 6)
		return 2;
	kind = arguments[1], threads = atoi(arguments[2]), hold_us = atoi(arguments[3]), gap_us = atoi(arguments[4]);
	sem_init(&semaphore, 0, 1), sem_init(&requests, 0, 0), sem_init(&replies, 0, 0);
	pthread_barrier_init(&barrier, NULL, is("idle") ? threads + 1 : 2);
	socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
	sprintf(shared_path, "/proc/self/fd/%d", memfd_create("shared", 0));
	if (is("deadlock")) {
		start(1, "forwards", forwards), start(1, "backwards", backwards);
		pause();
	} else if (is("idle")) {
		events = eventfd(0, 0), poller = epoll_create1(0);
		epoll_ctl(poller, EPOLL_CTL_ADD, events, &readable);
		start(threads, "consumer", consumer), start(threads, "server", server);
		start(threads, "follower", follower), start(threads, "stepper", stepper);
		start(threads, "reader", reader), start(1, "producer", producer);
	} else {
		start(threads, "client", client);
		start(!is("connections") && !is("ticks") && !is("replies"), "compactor", compactor);
		start(is("replies"), "replier", replier);
	}
	sleep(atoi(arguments[5]));
}
