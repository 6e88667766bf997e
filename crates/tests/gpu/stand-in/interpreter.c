/* Runs the part of PTX that Volley writes, one thread after another. */
#include <ctype.h>

#include "stand_in.h"

enum { MOST_NAMES = 256, MOST_STEPS = 256 };
enum { LD, ST, MOV, CVT, ADD, SUB, MUL, MAD, DIV, SHR, AND, OR, XOR, SETP, SELP, BRA, RET, OPCODES };
static const char *const OPCODE[] = {"ld",  "st",  "mov", "cvt", "add",  "sub",  "mul", "mad", "div",
                                     "shr", "and", "or",  "xor", "setp", "selp", "bra", "ret"};
/* The first names of every kernel. Its parameters follow. */
enum { BLOCK, BLOCKS, THREAD, THREADS, ALWAYS, FIRST_PARAMETER };
static const char *const SPECIAL[] = {"%ctaid.x", "%nctaid.x", "%tid.x", "%ntid.x", "1"};

struct type { char kind; int bits; };
struct step {
    int opcode, guard, operands[4], offset, lanes, is_parameter;
    char comparison[3];
    struct type type, source; /* The second only in a conversion. */
};
/* Registers, parameters, constants and labels are all names with a value. */
struct kernel {
    char *names[MOST_NAMES];
    uint64_t values[MOST_NAMES];
    struct step steps[MOST_STEPS];
    int name_count, step_count, parameters;
};

static int name(struct kernel *kernel, const char *text) {
    for (int i = 0; i < kernel->name_count; i++)
        if (!strcmp(kernel->names[i], text)) return i;
    if (kernel->name_count == MOST_NAMES) DIE("too many names");
    kernel->names[kernel->name_count] = strdup(text);
    kernel->values[kernel->name_count] = isdigit(*text) ? strtoull(text, NULL, 10) : 0xBAD0BAD0BAD0BAD0;
    return kernel->name_count++;
}

static void parse_step(struct kernel *kernel, char *line) {
    if (kernel->step_count == MOST_STEPS) DIE("too many instructions");
    struct step *step = &kernel->steps[kernel->step_count++];
    char *rest, *parts, *word = strtok_r(line, " ;", &rest);
    *step = (struct step){.guard = ALWAYS, .lanes = 1};
    if (*word == '@') step->guard = name(kernel, word + 1), word = strtok_r(NULL, " ;", &rest);
    word = strtok_r(word, ".", &parts);
    while (step->opcode < OPCODES && strcmp(word, OPCODE[step->opcode])) step->opcode++;
    if (step->opcode == OPCODES) DIE("unknown instruction %s", word);
    while ((word = strtok_r(NULL, ".", &parts))) {
        if (!strcmp(word, "v2")) step->lanes = 2;
        else if (!strcmp(word, "param")) step->is_parameter = 1;
        else if (!strcmp(word, "pred")) step->type = (struct type){'b', 1};
        else if (isdigit(word[1]))
            *(step->type.kind ? &step->source : &step->type) = (struct type){*word, atoi(word + 1)};
        else if (step->opcode == SETP) memcpy(step->comparison, word, 2);
    }
    for (int count = 0; (word = strtok_r(NULL, " ,;[]{}", &rest)); count++) {
        char *plus = strchr(word, '+');
        if (plus) step->offset = atoi(plus + 1), *plus = 0;
        step->operands[count] = name(kernel, word);
    }
}

struct kernel *parse_kernel(const char *text) {
    struct kernel *kernel = calloc(1, sizeof *kernel);
    char *copy = strdup(text), *lines, *words;
    for (int i = 0; i < FIRST_PARAMETER; i++) name(kernel, SPECIAL[i]);
    for (char *line = strtok_r(copy, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
        char *last = line + strlen(line) - 1;
        if (strstr(line, ".entry")) {
            for (char *word = strtok_r(strchr(line, '('), " (),", &words); word; word = strtok_r(NULL, " (),", &words))
                if (*word != '.') name(kernel, word), kernel->parameters++;
        } else if (*last == ':') {
            *last = 0;
            kernel->values[name(kernel, line)] = kernel->step_count;
        } else if (!strchr(".{}", *line)) {
            parse_step(kernel, line);
        }
    }
    free(copy);
    return kernel;
}

int parameter_count(const struct kernel *kernel) { return kernel->parameters; }

static uint64_t extended(struct type type, uint64_t value) {
    int spare = 64 - type.bits;
    return type.kind == 's' ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

union number { uint64_t bits; _Float16 f16; float f32; double f64; };

static double real(struct type type, uint64_t bits) {
    union number number = {bits};
    return type.bits == 16 ? number.f16 : type.bits == 32 ? number.f32 : number.f64;
}

/* A double has bits enough that rounding its sum or product again gives what a float's own would be. */
static uint64_t rounded(struct type type, double value) {
    union number number = {0};
    if (type.bits == 16) number.f16 = value;
    else if (type.bits == 32) number.f32 = value;
    else number.f64 = value;
    return number.bits;
}

static int compare(const struct step *step, uint64_t a, uint64_t b) {
#define HOLDS(a, b) \
    (how[0] == 'e' ? a == b : how[0] == 'n' ? a != b : how[0] == 'l' ? a < b : how[1] == 't' ? a > b : a >= b)
    const char *how = step->comparison;
    if (step->type.kind == 'f') return HOLDS(real(step->type, a), real(step->type, b));
    a = extended(step->type, a), b = extended(step->type, b);
    return step->type.kind == 's' ? HOLDS((int64_t)a, (int64_t)b) : HOLDS(a, b);
}

static int move_memory(const struct step *step, uint64_t *values) {
    int size = step->type.bits / 8, loads = step->opcode == LD;
    uint64_t address = values[step->operands[loads ? step->lanes : 0]] + step->offset;
    char *memory = address % (size * step->lanes) ? NULL : reach(address, size * step->lanes);
    for (int lane = 0; memory && lane < step->lanes; lane++) {
        uint64_t *value = &values[step->operands[lane + !loads]];
        if (loads) memcpy(value, memory + lane * size, size), *value = extended(step->type, *value);
        else memcpy(memory + lane * size, value, size);
    }
    return memory != NULL;
}

static int run_thread(const struct kernel *kernel, uint64_t *values) {
    for (const struct step *next = kernel->steps;;) {
        const struct step *step = next++;
        if (!(values[step->guard] & 1)) continue;
        struct type type = step->type;
        uint64_t *out = &values[step->operands[0]], a = values[step->operands[1]], b = values[step->operands[2]];
#define ARITHMETIC(op) (type.kind == 'f' ? rounded(type, real(type, a) op real(type, b)) : a op b)
        switch (step->opcode) {
        case LD:
        case ST:
            if (step->is_parameter) *out = a;
            else if (!move_memory(step, values)) return 0;
            break;
        case MOV: *out = a; break;
        case CVT: *out = type.kind == 'f' ? rounded(type, real(step->source, a)) : extended(step->source, a); break;
        case ADD: *out = ARITHMETIC(+); break;
        case SUB: *out = ARITHMETIC(-); break;
        case MUL: *out = ARITHMETIC(*); break;
        case MAD: *out = a * b + values[step->operands[3]]; break;
        case DIV: *out = a / b; break;
        case SHR: *out = a >> b; break;
        case AND: *out = a & b; break;
        case OR: *out = a | b; break;
        case XOR: *out = a ^ b; break;
        case SETP: *out = compare(step, a, b); break;
        case SELP: *out = values[step->operands[3]] & 1 ? a : b; break;
        case BRA: next = kernel->steps + *out; break;
        case RET: return 1;
        }
    }
}

int run_kernel(const struct kernel *kernel, unsigned blocks, unsigned threads, const uint64_t *parameters) {
    uint64_t values[MOST_NAMES];
    memcpy(values, kernel->values, sizeof values);
    memcpy(values + FIRST_PARAMETER, parameters, kernel->parameters * sizeof *parameters);
    /* Volley's kernels take any grid. Few threads run sooner, and each has to loop. */
    values[BLOCKS] = blocks < 3 ? blocks : 3, values[THREADS] = threads;
    for (values[BLOCK] = 0; values[BLOCK] < values[BLOCKS]; values[BLOCK]++)
        for (values[THREAD] = 0; values[THREAD] < threads; values[THREAD]++)
            if (!run_thread(kernel, values)) return 0;
    return 1;
}
