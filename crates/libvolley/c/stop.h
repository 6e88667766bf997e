/* Ends the process with a message, without the C library, which the loader may not have set up yet. */

#include <sys/syscall.h>

static long system_call(long number, long first, long second, long third) {
#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second,
                     x2 __asm__("x2") = third;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
    return x0;
#endif
}

static void refuse_cxx_bindings(void) {
    static const char message[] =
        "volley: the program uses MPI's C++ bindings, such as MPI::COMM_WORLD, which MPI 3.0 removed and Volley lacks; "
        "change it to call the C procedures\n";
    system_call(SYS_write, 2, (long)message, sizeof message - 1);
    system_call(SYS_exit_group, 1, 0, 0);
}
