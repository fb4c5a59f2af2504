#pragma once

#include <pthread.h>

#include <chrono>
#include <ctime>

namespace argand::kernels::cpu {

inline std::chrono::nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

inline std::chrono::nanoseconds process_cpu_time() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

inline std::chrono::nanoseconds thread_cpu_time(pthread_t thread) {
  clockid_t clock{};
  return pthread_getcpuclockid(thread, &clock) == 0 ? read_clock(clock) : std::chrono::nanoseconds();
}

}  // namespace argand::kernels::cpu
