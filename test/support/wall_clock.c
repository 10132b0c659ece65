// Preloaded, it moves one process's wall clock by the seconds in the file $WALL_CLOCK_OFFSET, an int64_t.
// The monotonic clock is left alone.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const int64_t no_offset = 0;
static const volatile int64_t *offset = &no_offset;

__attribute__((constructor)) static void map_offset(void) {
    offset = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, open(getenv("WALL_CLOCK_OFFSET"), O_RDONLY), 0);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int code = syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += *offset;
    return code;
}

int gettimeofday(struct timeval *now, void *zone) {
    int code = syscall(SYS_gettimeofday, now, zone);
    now->tv_sec += *offset;
    return code;
}

// A deadline on the monotonic clock counts from boot, and so is far smaller.
static int is_wall(const struct timespec *deadline) { return deadline->tv_sec > 1000000000; }

static struct timespec true_time(const struct timespec *deadline) {
    return (struct timespec){deadline->tv_sec - (is_wall(deadline) ? *offset : 0), deadline->tv_nsec};
}

static int is_before(struct timespec a, struct timespec b) {
    return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

// The kernel keeps a wait going when the clock is set back under it. Here such a wait ends as a spurious wake-up,
// and its caller then waits again for the same deadline.
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *deadline) {
    struct timespec until = true_time(deadline);
    int code = pthread_cond_clockwait(condition, mutex, is_wall(deadline) ? CLOCK_REALTIME : CLOCK_MONOTONIC, &until);
    return code == ETIMEDOUT && is_before(until, true_time(deadline)) ? 0 : code;
}

int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline) {
    struct timespec until = true_time(deadline);
    return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, &until);
}

int sem_timedwait(sem_t *semaphore, const struct timespec *deadline) {
    struct timespec until = true_time(deadline);
    return sem_clockwait(semaphore, CLOCK_REALTIME, &until);
}
