/* Options: from text keys and values to settings. */
#include "core/options.h"

#include <stdlib.h>
#include <string.h>

static const char *const option_names[] = {"threads", "profile", "isa",  "precision", "optimize",
                                           "memory",  "device",  "keep", "override"};
static const char *const isa_names[] = {"generic",    "avx2", "avxvnni", "avx512", "avx512vnni",
                                        "avx512bf16", "amx",  "neon",    "fp16",   "dotprod",
                                        "i8mm",       "bf16", "simd128", "auto"};
static const char *const precision_names[] = {"f32", "bf16", "f16", "exact"};
#define PASS_NAME(id, name, group) name,
#define PASS_GROUP(id, name, group) group,
static const char *const pass_names[] = {MF_PASSES(PASS_NAME) "fold", "patterns", "fuse", "device"};
static const char *const pass_groups[] = {MF_PASSES(PASS_GROUP)};
/* Off and on, in turn. */
static const char *const switch_names[] = {"0", "1", "false", "true", "off", "on"};

_Static_assert(MF_COUNT_OF(option_names) == MF_OPTION_COUNT, "a name for each option");
_Static_assert(MF_COUNT_OF(isa_names) == MF_ISA_AUTO + 1, "a name for each instruction set");
_Static_assert(MF_PASS_COUNT < 32, "a bit for each pass");

typedef struct choices {
    const char *what;
    const char *const *names;
    size_t count;
} choices;

#define CHOICES(what, names) ((choices){what, names, MF_COUNT_OF(names)})

static minfer_status choose(choices among, const char *word, size_t length, size_t *index) {
    for (*index = 0; *index < among.count; ++*index)
        if (strlen(among.names[*index]) == length && !memcmp(among.names[*index], word, length))
            return MINFER_OK;
    mf_error_set("%s", among.names[among.count - 1]);
    for (size_t i = among.count - 1; i-- > 0;)
        mf_error_prefix("%s, ", among.names[i]);
    mf_error_prefix("unknown %s '%.*s'; the choices are ", among.what, (int)mf_min(length, 80),
                    word);
    return MINFER_ERROR_ARGUMENT;
}

static minfer_status parse_threads(const char *value, size_t *threads) {
    char *end;
    const long count = strtol(value, &end, 10);
    if (end == value || *end != '\0' || count < 0 || count > MF_MAX_THREADS)
        return MF_MISUSE("threads must be a number from 0 to %d, not '%s'", MF_MAX_THREADS, value);
    *threads = (size_t)count;
    return MINFER_OK;
}

static minfer_status parse_bytes(const char *value, size_t *bytes) {
    static const char units[] = "KMGT";
    const char *end = value + strspn(value, "0123456789");
    const char *unit = *end != '\0' ? strchr(units, *end) : NULL;
    if (end == value || end[unit != NULL] != '\0')
        return MF_MISUSE("memory must be a number of bytes, such as 4096, 512M or 8G, not '%s'",
                         value);
    *bytes = mf_limit_size(
        mf_wide_times(strtoull(value, NULL, 10), unit ? 1024ULL << 10 * (unit - units) : 1));
    return MINFER_OK;
}

static minfer_status parse_device(const char *value, mf_settings *settings) {
    static const char prefix[] = "opencl:";
    const char *index = strncmp(value, prefix, strlen(prefix)) == 0 ? value + strlen(prefix) : "";
    const size_t digits = strspn(index, "0123456789");
    settings->opencl = strcmp(value, "opencl") == 0 || (digits > 0 && digits < 5 && !index[digits]);
    settings->device_index = (size_t)strtol(index, NULL, 10);
    if (!settings->opencl && strcmp(value, "cpu") != 0)
        return MF_MISUSE("device must be cpu, opencl, or opencl:N with a number, not '%.80s'",
                         value);
    return MINFER_OK;
}

static minfer_status parse_passes(const char *value, unsigned *skipped) {
    size_t index;
    if (value[0] != '-') {
        MF_TRY(choose(CHOICES("optimize value", switch_names), value, strlen(value), &index));
        *skipped = index % 2 == 1 ? 0 : (1U << MF_PASS_COUNT) - 1;
        return MINFER_OK;
    }
    for (*skipped = 0; *value != '\0'; value += strspn(value, ", ")) {
        value += *value == '-';
        const size_t length = strcspn(value, ",");
        MF_TRY(choose(CHOICES("pass", pass_names), value, length, &index));
        for (size_t pass = 0; pass < MF_PASS_COUNT; pass++)
            if (pass == index || strcmp(pass_groups[pass], pass_names[index]) == 0)
                *skipped |= 1U << pass;
        value += length;
    }
    return MINFER_OK;
}

static minfer_status add_name(mf_name_list *list, const char *name) {
    const size_t bytes = strlen(name) + 1;
    MF_TRY(mf_buffer_reserve(&list->text, list->bytes + bytes, list->bytes));
    memcpy((char *)list->text.data + list->bytes, name, bytes);
    list->bytes += bytes;
    return MINFER_OK;
}

const char *mf_next_name(const mf_name_list *list, const char *name) {
    const char *first = list->text.data;
    const size_t offset = name ? (size_t)(name - first) + strlen(name) + 1 : 0;
    return offset < list->bytes ? first + offset : NULL;
}

minfer_status minfer_options_set(minfer_options *options, const char *key, const char *value) {
    if (!options || !key || !value)
        return MF_MISUSE("minfer_options_set needs options, a key and a value");
    mf_settings settings = options->settings;
    const size_t length = strlen(value);
    size_t option, index;
    MF_TRY(choose(CHOICES("option", option_names), key, strlen(key), &option));
    switch (option) {
    case MF_OPTION_THREADS: MF_TRY(parse_threads(value, &settings.threads)); break;
    case MF_OPTION_OPTIMIZE: MF_TRY(parse_passes(value, &settings.skipped_passes)); break;
    case MF_OPTION_MEMORY: MF_TRY(parse_bytes(value, &settings.memory)); break;
    case MF_OPTION_DEVICE: MF_TRY(parse_device(value, &settings)); break;
    case MF_OPTION_PROFILE:
        MF_TRY(choose(CHOICES("profile value", switch_names), value, length, &index));
        settings.profile = index % 2 == 1;
        break;
    case MF_OPTION_ISA:
        MF_TRY(choose(CHOICES("isa", isa_names), value, length, &index));
        settings.isa = (mf_isa)index;
        break;
    case MF_OPTION_PRECISION:
        MF_TRY(choose(CHOICES("precision", precision_names), value, length, &index));
        settings.exact = index > MF_PRECISION_F16;
        settings.precision = settings.exact ? MF_PRECISION_F32 : (mf_precision)index;
        break;
    case MF_OPTION_KEEP: MF_TRY(add_name(&options->kept, value)); break;
    default: MF_TRY(add_name(&options->overridden, value));
    }
    options->settings = settings;
    options->given[option] = true;
    return MINFER_OK;
}

minfer_status minfer_options_set_thread_pool(minfer_options *options, minfer_submit *submit,
                                             void *pool) {
    if (!options)
        return MF_MISUSE("minfer_options_set_thread_pool needs options");
    options->settings.pool = (mf_thread_pool){submit, submit ? pool : NULL};
    options->pool_given = true;
    return MINFER_OK;
}

minfer_status minfer_options_add_operator(minfer_options *options, const minfer_operator *custom) {
    if (!options || !custom)
        return MF_MISUSE("minfer_options_add_operator needs options and an operator");
    if (custom->version != MINFER_OPERATOR_VERSION)
        return MF_MISUSE("the operator's version is %u, and this library knows version %d",
                         (unsigned)custom->version, MINFER_OPERATOR_VERSION);
    if (!custom->domain || !custom->name || !custom->run)
        return MF_MISUSE("an operator needs a domain, a name and a run hook");
    const size_t used = options->operator_count * sizeof *custom;
    MF_TRY(mf_buffer_reserve(&options->operators, used + sizeof *custom, used));
    ((minfer_operator *)options->operators.data)[options->operator_count++] = *custom;
    return MINFER_OK;
}

minfer_options *minfer_options_new(void) {
    minfer_options *options = mf_alloc_zeroed(1, sizeof *options);
    if (options)
        options->settings = mf_settings_of(NULL);
    else
        mf_error_set("out of memory");
    return options;
}

void minfer_options_free(minfer_options *options) {
    if (!options)
        return;
    mf_buffer_release(&options->kept.text);
    mf_buffer_release(&options->overridden.text);
    mf_buffer_release(&options->operators);
    mf_free(options);
}

mf_settings mf_settings_of(const minfer_options *options) {
    return options ? options->settings : (mf_settings){.isa = MF_ISA_AUTO};
}

const char *mf_isa_name(mf_isa isa) {
    return isa_names[isa];
}

const char *mf_precision_name(mf_precision precision) {
    return precision_names[precision];
}

const char *minfer_version(void) {
    return MF_VERSION;
}
