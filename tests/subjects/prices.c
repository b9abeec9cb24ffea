// A service whose workers read a table of prices, which another thread reloads twice a second.
// With the argument "swap", the reload holds the lock only while it swaps the tables.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ITEMS 1000

static pthread_mutex_t prices_lock = PTHREAD_MUTEX_INITIALIZER;
static long *prices;

// The sleep stands for a query to another service.
static long *fetch_prices(void)
{
	usleep(200000);
	return calloc(ITEMS, sizeof *prices);
}

static void reload_prices(int swaps)
{
	long *fresh = swaps ? fetch_prices() : NULL;
	pthread_mutex_lock(&prices_lock);
	free(prices);
	prices = swaps ? fresh : fetch_prices();
	pthread_mutex_unlock(&prices_lock);
}

static long get_price(int item)
{
	pthread_mutex_lock(&prices_lock);
	long price = prices[item];
	pthread_mutex_unlock(&prices_lock);
	return price;
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	for (;; usleep(10000))
		get_price(rand() % ITEMS);
	return unused;
}

static void *reload(void *mode)
{
	pthread_setname_np(pthread_self(), "reloader");
	for (;; usleep(300000))
		reload_prices(strcmp(mode, "swap") == 0);
	return NULL;
}

int main(int count, char **arguments)
{
	pthread_t thread;
	prices = fetch_prices();
	for (int worker = 0; worker < 4; worker++)
		pthread_create(&thread, NULL, serve, NULL);
	pthread_create(&thread, NULL, reload, count > 1 ? arguments[1] : "");
	pause();
}
