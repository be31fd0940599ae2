// ways_out SHAPE COUNT: functions that are left in every way there is, each called COUNT times.
// With LIBRARY defined, it is the library that the shape `plugin` loads.
#include <csetjmp>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define NO_TAIL_CALL() asm volatile("" ::: "memory")

static volatile long sum;

#ifdef LIBRARY
extern "C" KEEP void in_plugin()
{
    sum = sum + 1;
}
#else
#define NAP 2000 // microseconds

static jmp_buf way_back;
static ucontext_t scheduler, tasks[2];

KEEP void tiny()
{
    sum = sum + 1;
}

KEEP void recurse(long depth)
{
    if (depth)
        recurse(depth - 1);
    NO_TAIL_CALL();
}

KEEP void throws(long number)
{
    if (number % 2 == 0)
        return;
    usleep(NAP);
    throw std::runtime_error("odd");
}

KEEP void jumps_back(long number)
{
    if (number % 2)
        longjmp(way_back, 1);
}

KEEP void never_returns(long left)
{
    if (left)
        return;
    usleep(10 * NAP);
    exit(3);
}

KEEP int ends_in_jump()
{
    return usleep(NAP);
}

KEEP void yields(long task)
{
    swapcontext(&tasks[task], &scheduler);
    NO_TAIL_CALL();
}

// Its first instruction starts its loop, and it has six returns.
extern "C" void loops(long turns), scatters(long way);
#ifdef __x86_64__
asm(".type loops, @function\nloops: dec %rdi; jnz loops; ret\n.size loops, . - loops\n"
    ".type scatters, @function\nscatters:\n.rept 5\ndec %rdi; jns 1f; ret; 1:\n.endr\nret\n"
    ".size scatters, . - scatters");
#else
asm(".type loops, %function\nloops: subs x0, x0, 1; b.ne loops; ret\n.size loops, . - loops\n"
    ".type scatters, %function\nscatters:\n.rept 5\nsubs x0, x0, 1; b.pl 1f; ret; 1:\n.endr\nret\n"
    ".size scatters, . - scatters");
#endif

template <int N> KEEP void scatter_from(long way)
{
    scatters(way);
    sum = sum + N;
    scatter_from<N - 1>(way);
}

template <> void scatter_from<0>(long /* way */)
{
}

namespace shop
{
KEEP void price(int amount, int tax)
{
    sum = sum + amount + tax;
}

KEEP void price(double amount)
{
    sum = sum + static_cast<long>(amount);
}
} // namespace shop

static inline __attribute__((always_inline)) void only_inlined()
{
    sum = sum * 3;
}

KEEP void has_inlined()
{
    only_inlined();
}

static void run_task(int task)
{
    for (;;)
        yields(task);
}

static void start_tasks()
{
    static char stacks[2][65536];
    for (int task = 0; task < 2; task++) {
        getcontext(&tasks[task]);
        tasks[task].uc_stack = {stacks[task], 0, sizeof(stacks[task])};
        makecontext(&tasks[task], reinterpret_cast<void (*)()>(run_task), 1, task);
    }
}

static void call_in_threads_and_child(long count)
{
    std::vector<std::thread> threads(3);
    pid_t child = fork();
    for (auto &thread : threads)
        thread = std::thread([count] {
            for (long call = 0; call < count; call++)
                tiny();
        });
    for (auto &thread : threads)
        thread.join();
    if (!child)
        _exit(0);
    waitpid(child, nullptr, 0);
}

// Each time it lies at a new address.
static void call_in_new_copy(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    for (int i = 0; i < 20; i++, usleep(NAP))
        reinterpret_cast<void (*)()>(dlsym(library, "in_plugin"))();
    Dl_info loaded;
    dladdr(dlsym(library, "in_plugin"), &loaded);
    dlclose(library);
    sum = mmap(loaded.dli_fbase, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}

static KEEP void call_once(const std::string &shape, long number, long left)
{
    static int (*volatile pointer)() = ends_in_jump;
    if (shape == "recursion") {
        recurse(4);
    } else if (shape == "exception") {
        try {
            throws(number);
        } catch (const std::exception &) {
            usleep(25 * NAP * (number == 1));
        }
    } else if (shape == "longjmp") {
        if (!setjmp(way_back))
            jumps_back(number);
    } else if (shape == "exit") {
        never_returns(left);
    } else if (shape == "jump") {
        ends_in_jump();
    } else if (shape == "pointer") {
        pointer();
    } else if (shape == "tasks") {
        swapcontext(&scheduler, &tasks[number % 2]);
    } else if (shape == "loop") {
        loops(3);
    } else if (shape == "returns") {
        scatter_from<20>(number % 6);
    } else {
        shop::price(1, 2);
        shop::price(1.5);
        has_inlined();
    }
    NO_TAIL_CALL();
}

int main(int count, char **words)
{
    std::string shape = words[1];
    long calls = std::stol(words[2]);
    bool is_paced = count > 4;
    auto call = tiny;
    start_tasks();
    if (shape == "plugin") {
        if (is_paced && puts("ready") > 0 && !fflush(stdout))
            getchar();
        call = reinterpret_cast<void (*)()>(dlsym(dlopen(words[3], RTLD_NOW), "in_plugin"));
    }
    if (shape == "threads")
        call_in_threads_and_child(calls);
    else if (shape == "reload")
        for (long i = 0; i < calls; i++)
            call_in_new_copy(words[3]);
    else if (shape == "flood" || shape == "plugin")
        for (long i = 0; i < calls; i++, is_paced && usleep(NAP))
            call();
    else
        for (long i = 0; i < calls; i++)
            call_once(shape, i, calls - 1 - i);
}
#endif
