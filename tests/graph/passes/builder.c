/* Builds the models of rewrite cases. */
#include "tests/graph/passes/builder.h"

#include <ctype.h>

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
