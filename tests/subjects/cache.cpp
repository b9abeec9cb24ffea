// As contend.c, with the C++ library's locks on the heap, and beside an idle pool.
//   mutex | shared_mutex | idle
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <queue>
#include <shared_mutex>
#include <string>
#include <thread>
#include <unistd.h>

struct Cache {
	std::mutex mutex;
	std::shared_mutex shared;
	long entries = 0;
};

static std::string kind;
static int hold_us;

__attribute__((noinline)) long lookup(Cache &cache)
{
	if (kind == "mutex") {
		std::lock_guard guard(cache.mutex);
		return cache.entries;
	}
	std::shared_lock guard(cache.shared);
	return cache.entries;
}

// Its last act is to unlock, which the compiler makes a tail call.
__attribute__((noinline)) void compact(Cache &cache)
{
	if (kind == "mutex") {
		std::lock_guard guard(cache.mutex);
		usleep(hold_us);
		cache.entries++;
	} else {
		std::unique_lock guard(cache.shared);
		usleep(hold_us);
		cache.entries++;
	}
}

struct Pool {
	std::mutex mutex;
	std::condition_variable changed;
	std::queue<std::promise<void>> jobs;

	void serve()
	{
		std::unique_lock guard(mutex);
		changed.wait(guard, [this] { return !jobs.empty(); });
		jobs.front().set_value();
		jobs.pop();
	}

	void call()
	{
		std::unique_lock guard(mutex);
		auto done = jobs.emplace().get_future();
		guard.unlock();
		changed.notify_all();
		done.wait();
	}
};

template <typename Step> static void start(int count, const char *name, int rest_us, Step step)
{
	while (count--)
		std::thread([=] {
			pthread_setname_np(pthread_self(), name);
			for (;; usleep(rest_us))
				step();
		}).detach();
}

int main(int count, char **arguments)
{
	if (count != 6)
		return 2;
	int threads = std::stoi(arguments[2]), gap_us = std::stoi(arguments[4]);
	kind = arguments[1], hold_us = std::stoi(arguments[3]);
	auto cache = new Cache;
	auto pool = new Pool;

	start(4, "pool", 0, [=] { pool->serve(); });
	if (kind == "idle") {
		start(threads, "caller", gap_us, [=] { pool->call(); });
	} else {
		start(threads, "client", 300, [=] { lookup(*cache); });
		start(1, "compactor", gap_us, [=] { compact(*cache); });
	}
	sleep(std::stoi(arguments[5]));
	_exit(0);
}
