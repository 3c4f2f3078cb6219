/* The sleeping and waking that macOS uses, run here under other names. */
#define mf_os_wait wait_on_condition
#define mf_os_wake wake_on_condition
#include "core/os/posix_waits.c" /* NOLINT(bugprone-suspicious-include) */

#include "tests/support/test.h"

static size_t count_sleepers(const atomic_uint *word) {
    size_t count = 0;
    take_lock();
    for (const sleeper *one = sleepers; one; one = one->next)
        count += one->word == word;
    pthread_mutex_unlock(&lock);
    return count;
}

static void *sleep_on(void *word) {
    wait_on_condition(word, 0);
    return NULL;
}

TEST(a_word_that_has_changed_is_not_waited_for) {
    atomic_uint word = 1;
    wait_on_condition(&word, 0);
    ck_assert_ptr_null(sleepers);
}

TEST(as_many_sleepers_wake_as_were_asked_for_and_only_on_that_word) {
    atomic_uint words[2] = {0, 0};
    pthread_t threads[4];
    for (size_t i = 0; i < MF_COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, sleep_on, &words[i == 1]), 0);
    while (count_sleepers(&words[0]) < 3 || count_sleepers(&words[1]) < 1)
        mf_os_yield();

    wake_on_condition(&words[0], 2);
    const size_t left = count_sleepers(&words[0]), others = count_sleepers(&words[1]);
    wake_on_condition(&words[0], SIZE_MAX);
    wake_on_condition(&words[1], 1);
    for (size_t i = 0; i < MF_COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(left, 1);
    ck_assert_uint_eq(others, 1);
}
