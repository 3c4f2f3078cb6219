/* Einsum against a loop over every combination of labels. */
#include "tests/support/model.h"

/* Label 'a' has size 2, 'b' 3 and so on. Each case is spelled twice where it has an ellipsis or no
 * output. In `plain`, a capital is an axis of size 1 that is broadcast. */
static const struct {
    const char *equation, *plain[4];
} cases[] = {
    {"ab,bc->ac", {"ac", "ab", "bc"}},
    {"cb,ba", {"ac", "cb", "ba"}},
    {"abcd,abed->abce", {"abce", "abcd", "abed"}},
    {"acbd,aedb->eca", {"eca", "acbd", "aedb"}},
    {"a,b->ba", {"ba", "a", "b"}},
    {"ab,ab->", {"", "ab", "ab"}},
    {"ab,ab->ab", {"ab", "ab", "ab"}},
    {"aa", {"", "aa"}},
    {"bab->ab", {"ab", "bab"}},
    {"abc->b", {"b", "abc"}},
    {"ab,bc,cd->da", {"da", "ab", "bc", "cd"}},
    {"ab,b,ab->a", {"a", "ab", "b", "ab"}},
    {"abd,cb->c", {"c", "abd", "cb"}},
    {"...cd,...de", {"abce", "abcd", "bde"}},
    {"c...d,de->e...c", {"eabc", "cabd", "de"}},
    {"...a,...a->a", {"a", "bca", "bca"}},
    {"ab,ab->a", {"a", "Ab", "ab"}},
    {"abc,bcd->ad", {"ad", "aBc", "bCd"}},
    {",a->a", {"a", "", "a"}},
};

enum {
    LABELS = 5
};

static size_t size_of(char label) {
    return label < 'a' ? 1 : (size_t)(label - 'a' + 2);
}

static const char *shape_of(const char *labels) {
    const char *shape = "";
    for (; *labels; labels++)
        shape = text("%s%zu%s", shape, size_of(*labels), labels[1] ? "x" : "");
    return shape;
}

static size_t index_of(const char *labels, const size_t *position) {
    size_t index = 0;
    for (; *labels; labels++)
        index = index * size_of(*labels) + (*labels < 'a' ? 0 : position[*labels - 'a']);
    return index;
}

TEST_EACH(einsum_is_the_sum_over_all_labels, MF_COUNT_OF(cases)) {
    const char *const *plain = cases[_i].plain, *names = "", *used = "";
    test_model *m = new_model(17);
    const float *data[4] = {0};
    for (int i = 1; i < 4 && plain[i]; i++) {
        input(m, text("x%d", i), MINFER_FLOAT32, "*");
        data[i] = feed(m, text("x%d", i), shape_of(plain[i]), RANDOM);
        names = text("%s%sx%d", names, i > 1 ? ", " : "", i);
        used = text("%s%s", used, plain[i]);
    }
    node(m, "y = Einsum(%s) equation=%s", names, cases[_i].equation);
    output(m, "y");

    double *y = test_alloc(720, sizeof *y);
    size_t position[LABELS] = {0}, count = 1;
    for (int label = 0; label < LABELS;) {
        double product = 1;
        for (int i = 1; i < 4 && data[i]; i++)
            product *= data[i][index_of(plain[i], position)];
        y[index_of(plain[0], position)] += product;
        count = mf_max(count, index_of(plain[0], position) + 1);
        for (label = 0; label < LABELS; position[label++] = 0)
            if (strchr(used, 'a' + label) && ++position[label] < size_of((char)('a' + label)))
                break;
    }
    tolerance(m, 1e-5, 1e-5);
    expect(m, "y", shape_of(plain[0]), NUMBERS(y, count));
}

TEST(einsum_of_short_integers_wraps_around) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_UINT8, "2");
    weight(m, "w", MINFER_UINT8, "2x2", VALUES(1, 2, 3, 4));
    node(m, "y = Einsum(x, w) equation=a,ba->b");
    output(m, "y");
    feed(m, "x", "2", VALUES(100, 50));
    expect(m, "y", "2", VALUES(200, 500 - 256));
}

static const char *const mistakes[][2] = {
    {"ab->a", "2 inputs"},      {"ab,bc->ad", "labels of the inputs"},
    {"a1,bc", "not valid"},     {"abc,cd", "do not fit"},
    {"ab,bc", "sizes 3 and 2"}, {"aa,bc", "differ"},
};

TEST_EACH(einsum_names_the_mistake, MF_COUNT_OF(mistakes)) {
    test_model *m = new_model(17);
    input(m, "x", MINFER_FLOAT32, "2x3");
    node(m, "y = Einsum(x, x) equation=%s", mistakes[_i][0]);
    output(m, "y");
    expect_error(m, mistakes[_i][1]);
}
