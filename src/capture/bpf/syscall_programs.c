/* Throughout, R6 is the tracepoint's arguments, R7 the task's entry, and R8 and R9 are for one
 * step. */
#include "capture/bpf/syscall_programs.h"

/* Places in the stack frame. */
enum {
    AT_TASK = -8,
    AT_KEY = -16,
    AT_IDS = -24, /* tid, then pid */
    AT_WORD = -32,
    AT_NEW_ENTRY = -128,
};

enum {
    DONE,
    KNOWN,
    SEEDED,
    ADMIT,
    HAS_IDS,
    NOT_32_BIT,
    IN_RANGE,
    LOST,
    HAS_TOTAL,
    NO_ERROR,
    NOT_SHORTEST,
    NOT_LONGEST,
    TOTALLED,
    NO_PATHS,
    SENT,
    PATH_DONE, /* and one more for each path */
};

#define TASK(member) ((int)offsetof(struct task_entry, member))
#define EVENT(member) ((int)offsetof(struct ring_event, member))
#define TOTAL(member)                                                                              \
    ((int)(offsetof(struct syscall_total, member) - offsetof(struct syscall_total, calls)))
#define TOTAL_SIZE ((int)(sizeof(struct syscall_total) - offsetof(struct syscall_total, calls)))

static void look_up(struct bpf_code *code, int map, int key)
{
    bpf_load_map(code, R1, map);
    bpf_point_at(code, R2, FRAME, key);
    bpf_call(code, BPF_FUNC_map_lookup_elem);
}

static void insert_zeros(struct bpf_code *code, int map, int key, int size)
{
    for (int at = 0; at < size; at += 8)
        bpf_store_value(code, BPF_DW, FRAME, AT_NEW_ENTRY + at, 0);
    bpf_load_map(code, R1, map);
    bpf_point_at(code, R2, FRAME, key);
    bpf_point_at(code, R3, FRAME, AT_NEW_ENTRY);
    bpf_apply(code, BPF_MOV, R4, BPF_NOEXIST);
    bpf_call(code, BPF_FUNC_map_update_elem);
}

static void find_task(struct bpf_code *code, const struct syscall_programs *programs)
{
    bpf_combine(code, BPF_MOV, R6, R1);
    bpf_call(code, BPF_FUNC_get_current_task);
    bpf_store(code, BPF_DW, FRAME, AT_TASK, R0);
    look_up(code, programs->tasks, AT_TASK);
    bpf_combine(code, BPF_MOV, R7, R0);
}

/* As ferv's own pid namespace has them. */
static void read_ids(struct bpf_code *code, const struct syscall_programs *programs, int if_outside)
{
    bpf_call(code, BPF_FUNC_get_current_pid_tgid);
    bpf_store(code, BPF_DW, FRAME, AT_IDS, R0);
    if (!programs->pid_namespace[1])
        return;
    bpf_load_wide(code, R1, programs->pid_namespace[0]);
    bpf_load_wide(code, R2, programs->pid_namespace[1]);
    bpf_point_at(code, R3, FRAME, AT_KEY);
    bpf_apply(code, BPF_MOV, R4, 8);
    bpf_call(code, BPF_FUNC_get_ns_current_pid_tgid);
    bpf_jump_if(code, BPF_JNE, R0, 0, if_outside);
    bpf_load(code, BPF_DW, R1, FRAME, AT_KEY);
    bpf_store(code, BPF_DW, FRAME, AT_IDS, R1);
}

static void match_seed(struct bpf_code *code, const struct syscall_programs *programs)
{
    look_up(code, programs->seeds, AT_IDS + 4);
    bpf_jump_if(code, BPF_JNE, R0, 0, SEEDED);
    bpf_load(code, BPF_W, R1, FRAME, AT_IDS);
    bpf_apply(code, BPF_OR, R1, (i32)SEED_OF_THREAD);
    bpf_store(code, BPF_W, FRAME, AT_KEY, R1);
    look_up(code, programs->seeds, AT_KEY);
    bpf_jump_if(code, BPF_JEQ, R0, 0, DONE);
    bpf_place(code, SEEDED);
    bpf_load(code, BPF_W, R1, R0, 0);
    bpf_jump_if(code, BPF_JEQ, R1, 0, ADMIT);
    bpf_load(code, BPF_DW, R2, R6, 8);
    bpf_apply(code, BPF_ADD, R2, 1);
    bpf_jump_if_register(code, BPF_JNE, R1, R2, DONE);
    bpf_place(code, ADMIT);
}

static void admit(struct bpf_code *code, const struct syscall_programs *programs)
{
    read_ids(code, programs, DONE);
    if (programs->own_pid) {
        bpf_load(code, BPF_W, R1, FRAME, AT_IDS + 4);
        bpf_jump_if(code, BPF_JEQ, R1, programs->own_pid, DONE);
    } else {
        match_seed(code, programs);
    }
    insert_zeros(code, programs->tasks, AT_TASK, sizeof(struct task_entry));
    look_up(code, programs->tasks, AT_TASK);
    bpf_jump_if(code, BPF_JEQ, R0, 0, LOST);
    bpf_combine(code, BPF_MOV, R7, R0);
}

/* R3 is the address, in the kernel. */
static void read_kernel(struct bpf_code *code, u8 base, int offset, int size)
{
    bpf_point_at(code, R1, base, offset);
    bpf_apply(code, BPF_MOV, R2, size);
    bpf_call(code, BPF_FUNC_probe_read_kernel);
}

/* Leaves the call's number in R8. */
static void read_number(struct bpf_code *code, const struct arch *arch)
{
    bpf_load(code, BPF_DW, R3, R6, 0);
    bpf_apply(code, BPF_ADD, R3, arch->saved.mode * 8);
    read_kernel(code, FRAME, AT_WORD, 8);
    bpf_load(code, BPF_DW, R1, FRAME, AT_WORD);
    bpf_apply(code, BPF_AND, R1, MODE_BIT);
    bpf_load(code, BPF_DW, R8, R6, 8);
    bpf_jump_if(code, BPF_JNE, R1, arch->saved.mode_of_32_bit_code, NOT_32_BIT);
    bpf_apply(code, BPF_MOV, R8, SYSCALL_OF_32_BIT_CODE);
    bpf_place(code, NOT_32_BIT);
    bpf_jump_if(code, BPF_JLT, R8, SYSCALL_LIMIT, IN_RANGE);
    bpf_apply(code, BPF_MOV, R8, SYSCALL_OF_32_BIT_CODE - 1);
    bpf_place(code, IN_RANGE);
}

/* R9 is the call's entry. */
static void keep_path_pointers(struct bpf_code *code)
{
    for (int i = 0; i < SYSCALL_PATHS; i++) {
        bpf_store_value(code, BPF_DW, R7, TASK(paths) + 8 * i, 0);
        bpf_load(code, BPF_B, R1, R9, (int)offsetof(struct call_entry, paths) + i);
        bpf_jump_if(code, BPF_JEQ, R1, 0, PATH_DONE + i);
        bpf_apply(code, BPF_MUL, R1, 8);
        bpf_load(code, BPF_DW, R3, R6, 0);
        bpf_combine(code, BPF_ADD, R3, R1);
        bpf_apply(code, BPF_SUB, R3, 8);
        read_kernel(code, R7, TASK(paths) + 8 * i, 8);
        bpf_place(code, PATH_DONE + i);
    }
}

static void read_comm(struct bpf_code *code, u8 base, int offset)
{
    bpf_point_at(code, R1, base, offset);
    bpf_apply(code, BPF_MOV, R2, COMM_SIZE);
    bpf_call(code, BPF_FUNC_get_current_comm);
}

/* R8 is the call's number. */
static void send_sized(struct bpf_code *code, const struct syscall_programs *programs,
                       enum syscall_step step, bool with_paths)
{
    bpf_load_map(code, R1, programs->ring);
    bpf_apply(code, BPF_MOV, R2, with_paths ? (int)sizeof(struct ring_event) : EVENT(path_sizes));
    bpf_apply(code, BPF_MOV, R3, 0);
    bpf_call(code, BPF_FUNC_ringbuf_reserve);
    bpf_jump_if(code, BPF_JEQ, R0, 0, LOST);
    bpf_combine(code, BPF_MOV, R9, R0);
    bpf_store_value(code, BPF_DW, R9, EVENT(step), (i32)step);
    bpf_store(code, BPF_DW, R9, EVENT(number), R8);
    bpf_load(code, BPF_DW, R1, FRAME, AT_TASK);
    bpf_store(code, BPF_DW, R9, EVENT(task), R1);
    bpf_load(code, BPF_DW, R1, R7, TASK(tid));
    bpf_store(code, BPF_DW, R9, EVENT(tid), R1);
    bpf_call(code, BPF_FUNC_ktime_get_ns);
    bpf_store(code, BPF_DW, R9, EVENT(time), R0);
    read_comm(code, R9, EVENT(comm));
    bpf_load(code, BPF_DW, R3, R6, step == SYSCALL_RETURNED ? 8 : 0);
    if (step == SYSCALL_RETURNED)
        bpf_store(code, BPF_DW, R9, EVENT(result), R3);
    else if (step == SYSCALL_ENTERED)
        read_kernel(code, R9, EVENT(saved), SAVED_WORDS * 8);
    for (int i = 0; with_paths && i < SYSCALL_PATHS; i++) {
        bpf_point_at(code, R1, R9, EVENT(paths) + i * SYSCALL_PATH_SIZE);
        bpf_apply(code, BPF_MOV, R2, SYSCALL_PATH_SIZE);
        bpf_load(code, BPF_DW, R3, R7, TASK(paths) + 8 * i);
        bpf_call(code, BPF_FUNC_probe_read_user_str);
        bpf_store(code, BPF_DW, R9, EVENT(path_sizes) + 8 * i, R0);
    }
    bpf_combine(code, BPF_MOV, R1, R9);
    bpf_apply(code, BPF_MOV, R2, BPF_RB_NO_WAKEUP);
    bpf_call(code, BPF_FUNC_ringbuf_submit);
}

/* Paths are read both ways: going in, their page may not be in memory yet. */
static void send(struct bpf_code *code, const struct syscall_programs *programs,
                 enum syscall_step step)
{
    bpf_load(code, BPF_DW, R1, R7, TASK(paths));
    bpf_jump_if(code, BPF_JEQ, R1, 0, NO_PATHS);
    send_sized(code, programs, step, true);
    bpf_jump(code, SENT);
    bpf_place(code, NO_PATHS);
    send_sized(code, programs, step, false);
    bpf_place(code, SENT);
}

static void end_program(struct bpf_code *code, const struct syscall_programs *programs)
{
    bpf_jump(code, DONE);
    bpf_place(code, LOST);
    bpf_store_value(code, BPF_W, FRAME, AT_KEY, 0);
    look_up(code, programs->lost, AT_KEY);
    bpf_jump_if(code, BPF_JEQ, R0, 0, DONE);
    bpf_apply(code, BPF_MOV, R1, 1);
    bpf_add_atomically(code, R0, 0, R1);
    bpf_place(code, DONE);
}

void syscall_program_enter(struct bpf_code *code, const struct syscall_programs *programs)
{
    find_task(code, programs);
    bpf_jump_if(code, BPF_JNE, R7, 0, KNOWN);
    admit(code, programs);
    bpf_place(code, KNOWN);
    read_ids(code, programs, HAS_IDS);
    bpf_place(code, HAS_IDS);
    bpf_load(code, BPF_DW, R1, FRAME, AT_IDS);
    bpf_store(code, BPF_DW, R7, TASK(tid), R1);
    read_number(code, programs->arch);
    bpf_store(code, BPF_W, FRAME, AT_KEY, R8);
    look_up(code, programs->calls, AT_KEY);
    bpf_jump_if(code, BPF_JEQ, R0, 0, DONE);
    bpf_combine(code, BPF_MOV, R9, R0);
    bpf_load(code, BPF_B, R1, R9, (int)offsetof(struct call_entry, is_wanted));
    bpf_jump_if(code, BPF_JEQ, R1, 0, DONE);
    bpf_point_at(code, R1, R8, 1);
    bpf_store(code, BPF_DW, R7, TASK(call), R1);
    if (programs->ring >= 0) {
        keep_path_pointers(code);
        send(code, programs, SYSCALL_ENTERED);
    } else {
        bpf_call(code, BPF_FUNC_ktime_get_ns);
        bpf_store(code, BPF_DW, R7, TASK(start), R0);
    }
    end_program(code, programs);
}

static void add_to_field(struct bpf_code *code, int field, u8 amount)
{
    bpf_load(code, BPF_DW, R2, R0, field);
    bpf_combine(code, BPF_ADD, R2, amount);
    bpf_store(code, BPF_DW, R0, field, R2);
}

/* Only its own thread writes to a total. R9 is the call's time. */
static void add_to_total(struct bpf_code *code, const struct syscall_programs *programs)
{
    bpf_call(code, BPF_FUNC_ktime_get_ns);
    bpf_combine(code, BPF_MOV, R9, R0);
    bpf_load(code, BPF_DW, R1, R7, TASK(start));
    bpf_combine(code, BPF_SUB, R9, R1);
    bpf_load(code, BPF_W, R1, R7, TASK(tid));
    bpf_store(code, BPF_W, FRAME, AT_KEY, R1);
    bpf_store(code, BPF_W, FRAME, AT_KEY + 4, R8);
    look_up(code, programs->totals, AT_KEY);
    bpf_jump_if(code, BPF_JNE, R0, 0, HAS_TOTAL);
    insert_zeros(code, programs->totals, AT_KEY, TOTAL_SIZE);
    look_up(code, programs->totals, AT_KEY);
    bpf_jump_if(code, BPF_JEQ, R0, 0, LOST);
    bpf_store(code, BPF_DW, R0, TOTAL(shortest), R9);
    bpf_place(code, HAS_TOTAL);
    bpf_apply(code, BPF_MOV, R1, 1);
    add_to_field(code, TOTAL(calls), R1);
    bpf_load(code, BPF_DW, R3, R6, 8);
    bpf_jump_if(code, BPF_JLT, R3, -LAST_ERRNO, NO_ERROR);
    add_to_field(code, TOTAL(errors), R1);
    bpf_place(code, NO_ERROR);
    add_to_field(code, TOTAL(total), R9);
    bpf_load(code, BPF_DW, R1, R0, TOTAL(shortest));
    bpf_jump_if_register(code, BPF_JLE, R1, R9, NOT_SHORTEST);
    bpf_store(code, BPF_DW, R0, TOTAL(shortest), R9);
    bpf_place(code, NOT_SHORTEST);
    bpf_load(code, BPF_DW, R1, R0, TOTAL(longest));
    bpf_jump_if_register(code, BPF_JGE, R1, R9, NOT_LONGEST);
    bpf_store(code, BPF_DW, R0, TOTAL(longest), R9);
    bpf_place(code, NOT_LONGEST);
    bpf_apply(code, BPF_RSH, R9, SQUARE_SHIFT);
    bpf_combine(code, BPF_MUL, R9, R9);
    add_to_field(code, TOTAL(squares), R9);
    bpf_load(code, BPF_DW, R1, R0, TOTAL(calls));
    bpf_jump_if(code, BPF_JNE, R1, 1, TOTALLED);
    read_comm(code, R0, TOTAL(comm));
    bpf_place(code, TOTALLED);
}

void syscall_program_exit(struct bpf_code *code, const struct syscall_programs *programs)
{
    find_task(code, programs);
    bpf_jump_if(code, BPF_JEQ, R7, 0, DONE);
    bpf_load(code, BPF_DW, R8, R7, TASK(call));
    bpf_jump_if(code, BPF_JEQ, R8, 0, DONE);
    bpf_apply(code, BPF_SUB, R8, 1);
    bpf_store_value(code, BPF_DW, R7, TASK(call), 0);
    if (programs->ring >= 0)
        send(code, programs, SYSCALL_RETURNED);
    else
        add_to_total(code, programs);
    end_program(code, programs);
}

void syscall_program_fork(struct bpf_code *code, const struct syscall_programs *programs)
{
    find_task(code, programs);
    bpf_jump_if(code, BPF_JEQ, R7, 0, DONE);
    bpf_load(code, BPF_DW, R1, R6, 8);
    bpf_store(code, BPF_DW, FRAME, AT_TASK, R1);
    insert_zeros(code, programs->tasks, AT_TASK, sizeof(struct task_entry));
    bpf_jump_if(code, BPF_JNE, R0, 0, LOST);
    bpf_apply(code, BPF_MOV, R8, 0);
    if (programs->ring >= 0)
        send_sized(code, programs, SYSCALL_FORKED, false);
    end_program(code, programs);
}

void syscall_program_end(struct bpf_code *code, const struct syscall_programs *programs)
{
    bpf_load(code, BPF_DW, R1, R1, 0);
    bpf_store(code, BPF_DW, FRAME, AT_TASK, R1);
    bpf_load_map(code, R1, programs->tasks);
    bpf_point_at(code, R2, FRAME, AT_TASK);
    bpf_call(code, BPF_FUNC_map_delete_elem);
}
