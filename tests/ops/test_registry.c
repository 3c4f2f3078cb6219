/* The list of operators. */
#include "ops/registry.h"
#include "tests/support/test.h"

#include <ctype.h>

static const char *const symbols[] = {
#define MF_OP(symbol) #symbol,
#include "ops/registry.def"
#undef MF_OP
};

static bool spells(const char *symbol, const char *name) {
    for (; *symbol; symbol++)
        if (*symbol != '_' && *symbol != tolower(*name++))
            return false;
    return *name == '\0';
}

/* cmake/trim.cmake finds an operator's symbol by this rule. */
TEST(a_symbol_spells_its_operators_name) {
    const char prefix[] = "microsoft_";
    for (size_t i = 0; i < MF_COUNT_OF(symbols); i++) {
        const mf_op *op = mf_all_ops[i];
        const size_t start = strncmp(symbols[i], prefix, strlen(prefix)) ? 0 : strlen(prefix);
        ck_assert_msg(op->domain == MF_DOMAIN_INTERNAL || spells(symbols[i] + start, op->name),
                      "%s is registered as %s", op->name, symbols[i]);
    }
}
