/* Builds the models of rewrite cases. */
#include "tests/graph/passes/builder.h"

#include <ctype.h>
#include <stdlib.h>

static void declare_integers(test_model *m, const char *name) {
    static const struct {
        const char *prefix;
        minfer_dtype dtype;
        double least, most;
    } kinds[] = {{"u8_", MINFER_UINT8, 0, 255},
                 {"s8_", MINFER_INT8, -128, 127},
                 {"s4_", MINFER_INT4, -8, 7},
                 {"s32_", MINFER_INT32, -999, 999}};
    for (size_t i = 0; i < MF_COUNT_OF(kinds); i++) {
        if (strncmp(name, kinds[i].prefix, strlen(kinds[i].prefix)) != 0)
            continue;
        const char *rest = name + strlen(kinds[i].prefix);
        if (strncmp(rest, "is", 2) == 0)
            weight(m, name, kinds[i].dtype, "", ALL(strtod(rest + 2, NULL)));
        else
            weight(m, name, kinds[i].dtype, text("%.*s", (int)strcspn(rest, "_"), rest),
                   RANDOM_IN(kinds[i].least, kinds[i].most));
    }
}

static void declare_names(test_model *m, const char *nodes, minfer_dtype dtype) {
    const char *declared = " ";
    char *rest = NULL;
    for (char *word = strtok_r(text("%s", nodes), " ,;()=", &rest); word;
         word = strtok_r(NULL, " ,;()=", &rest)) {
        if (strstr(declared, text(" %s ", word)))
            continue;
        declared = text("%s%s ", declared, word);
        if (word[0] == 'y')
            output(m, word);
        else if ((word[0] == 'w' || word[0] == 'p') && isdigit((unsigned char)word[1]))
            weight(m, word, dtype, text("%.*s", (int)strcspn(word + 1, "_"), word + 1),
                   word[0] == 'p' ? RANDOM_IN(0.5, 1) : RANDOM_IN(-0.5, 0.5));
        else
            declare_integers(m, word);
    }
}

test_model *build_case(const rewrite_case *which, minfer_dtype dtype) {
    test_model *m = new_model(17);
    const char *fed = strchr(which->x, ' ');
    input(m, "x", dtype, text("%.*s", (int)strcspn(which->x, " "), which->x));
    declare_names(m, which->nodes, dtype);
    char *rest = NULL;
    for (char *line = strtok_r(text("%s", which->nodes), ";", &rest); line;
         line = strtok_r(NULL, ";", &rest))
        node(m, "%s", line + strspn(line, " "));
    feed(m, "x", fed ? fed + 1 : which->x, RANDOM_IN(-4, 4));
    tolerance(m, 2e-5, 1e-6);
    return m;
}

void expect_steps(test_model *model, const char *steps) {
    const char *all = text(" %s ", steps);
    size_t total = 0;
    char *rest = NULL;
    for (char *op = strtok_r(text("%s", steps), " ", &rest); op; op = strtok_r(NULL, " ", &rest)) {
        const char *word = text(" %s ", op);
        size_t wanted = 0;
        for (const char *at = strstr(all, word); at; at = strstr(at + 1, word))
            wanted++;
        ck_assert_msg(count_steps(model, op) == wanted, "there are %zu steps of %s, and not %zu",
                      count_steps(model, op), op, wanted);
        total++;
    }
    ck_assert_msg(count_steps(model, NULL) == total, "there are %zu steps, and not only '%s'",
                  count_steps(model, NULL), steps);
}
