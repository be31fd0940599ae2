/* CPU quotas, in made-up trees of cgroups. */
#include "capture/cpu_quota.h"
#include "fake_tree.h"
#include "unit.h"

#define MOUNT(root, point) "30 20 0:26 " root " " point " rw shared:4 - cgroup2 cgroup2 rw\n"
#define MOUNT_1(root, point, options)                                                              \
    "31 20 0:27 " root " " point " rw - cgroup none rw," options "\n"

static void assert_located(const char *memberships, const char *mounts, const char *expected)
{
    struct cgroup_place place;
    AUTO_FREE char *found =
        cgroup_locate(memberships, mounts, &place)
            ? xasprintf("%d %.*s|%s", place.is_version_1 ? 1 : 2, (int)place.mount_length,
                        place.folder, place.folder + place.mount_length)
            : xstrdup("nowhere");
    free(place.folder);
    assert_string_equal(found, expected);
}

TEST(a_cgroup_is_found_below_the_root_of_a_mount)
{
    assert_located("0::/a/b:c\n", "1 1 8:1 / / rw - ext4 sda rw\n" MOUNT("/", "/cg"),
                   "2 /cg|/a/b:c");
    assert_located("0::/\n", MOUNT("/", "/my\\040cg"), "2 /my cg|");
    assert_located("0::/a/b", MOUNT("/a/b", "/in") MOUNT("/", "/all") MOUNT("/a", "/x"),
                   "2 /all|/a/b");
    assert_located("0::/a/b", MOUNT("/", "/cg") MOUNT("/a", "/cg"), "2 /cg|/b");
    assert_located("0::/ab", MOUNT("/a", "/cg"), "nowhere");
    assert_located("", MOUNT("/", "/cg"), "nowhere");
    assert_located("0::/", "- cgroup2\n1 - cgroup2 a b\n", "nowhere");
}

TEST(a_cgroup_outside_the_namespace_needs_a_mount_from_there)
{
    assert_located("0::/../other", MOUNT("/", "/cg"), "nowhere");
    assert_located("0::/", MOUNT("/../..", "/cg"), "nowhere");
    assert_located("0::/../../x", MOUNT("/..", "/cg"), "nowhere");
    assert_located("0::/../other/x", MOUNT("/../other", "/cg"), "2 /cg|/x");
}

TEST(version_1_has_the_controller_if_it_lists_it)
{
    const char *mounts = MOUNT("/", "/cg/unified") MOUNT_1("/", "/cg/cpuset", "cpuset")
        MOUNT_1("/docker/1", "/cg/cpu", "cpu,cpuacct");
    assert_located("4:cpuset:/s\n3:cpuacct,cpu:/docker/1\n0::/u\n", mounts, "1 /cg/cpu|");
    assert_located("0::/u\n4:cpuset:/s\n1:name=systemd:/n\n", mounts, "2 /cg/unified|/u");
}

TEST(limits_and_figures_of_both_versions)
{
    struct throttling found;
    assert_int_equal(cgroup_parse_limit("20000 100000\n"), 200000);
    assert_int_equal(cgroup_parse_limit("125000\n 50000\n"), 2500000);
    static const char *const none[] = {"max 100000\n", "-1\n 100000\n",         "", "5",
                                       "5 0",          "99999999999999999999 1"};
    array_each (text, none)
        assert_int_equal(cgroup_parse_limit(*text), 0);
    assert_true(cgroup_parse_throttling(
        "usage_usec 9\nnr_periods 5\nnr_throttled 4\nthrottled_usec 3\n", &found));
    assert_memory_equal(&found, (&(struct throttling){5, 4, 3000}), sizeof(found));
    assert_true(cgroup_parse_throttling("nr_periods 5\nnr_throttled 4\nthrottled_time 3", &found));
    assert_int_equal(found.time, 3);
    assert_false(cgroup_parse_throttling("usage_usec 9\n\n", &found));
}

struct tree {
    char root[32]; /* it is /proc too */
    struct quota_watch watch;
};

static void tree_init(struct tree *tree)
{
    *tree = (struct tree){.root = "/tmp/ferv-cgroups-XXXXXX"};
    assert_non_null(mkdtemp(tree->root));
    AUTO_FREE char *mounts =
        xasprintf(MOUNT("/", "%s/cg") MOUNT_1("/", "%s/v1", "cpu"), tree->root, tree->root);
    put_file(tree->root, "self/mountinfo", mounts);
    quota_watch_init(&tree->watch, tree->root);
}

static void put_cgroup(struct tree *tree, const char *name, const char *limit, int throttled)
{
    AUTO_FREE char *max = xasprintf("%s/cpu.max", name);
    AUTO_FREE char *stat = xasprintf("%s/cpu.stat", name);
    AUTO_FREE char *figures = xasprintf("nr_periods %d\nnr_throttled %d\nthrottled_usec %d\n",
                                        2 * throttled, throttled, 1000 * throttled);
    put_file(tree->root, max, limit);
    put_file(tree->root, stat, figures);
}

static void turn(struct tree *tree)
{
    quota_watch_follow(&tree->watch, 7);
    quota_watch_read(&tree->watch);
    quota_watch_end_round(&tree->watch);
}

static void assert_result(struct tree *tree, u64 limit, u64 throttled)
{
    turn(tree);
    struct cpu_quota found = quota_watch_result(&tree->watch);
    assert_int_equal(found.limit, limit);
    assert_int_equal(found.throttling.periods, 2 * throttled);
    assert_int_equal(found.throttling.throttled_periods, throttled);
    assert_int_equal(found.throttling.time, throttled * MILLISECOND);
}

static void tree_deinit(struct tree *tree)
{
    quota_watch_deinit(&tree->watch);
    remove_tree(tree->root);
}

TEST(the_tightest_limit_that_throttled_during_the_run_is_taken)
{
    struct tree tree;
    tree_init(&tree);
    put_file(tree.root, "7/cgroup", "0::/pod/app/plain\n");
    put_cgroup(&tree, ".", "1000 100000", 0); /* above the mount */
    put_cgroup(&tree, "cg/pod", "max 100000", 50);
    put_cgroup(&tree, "cg/pod/app", "max 100000", 90);
    assert_result(&tree, 0, 0);
    put_cgroup(&tree, "cg/pod", "50000 100000", 50);
    put_cgroup(&tree, "cg/pod/app", "20000 100000", 90);
    assert_result(&tree, 200000, 0);
    put_cgroup(&tree, "cg/pod", "50000 100000", 57);
    assert_result(&tree, 500000, 7);
    put_cgroup(&tree, "cg/pod/app", "20000 100000", 93);
    assert_result(&tree, 200000, 3);
    put_cgroup(&tree, "cg/pod/app", "900000 100000", 93);
    assert_result(&tree, 200000, 3);
    tree_deinit(&tree);
}

TEST(a_process_moves_and_its_cgroup_vanishes)
{
    struct tree tree;
    tree_init(&tree);
    put_file(tree.root, "7/cgroup", "0::/shell\n");
    put_cgroup(&tree, "cg/shell", "10000 100000", 5);
    put_cgroup(&tree, "cg/scope", "20000 100000", 1);
    turn(&tree);
    put_file(tree.root, "7/cgroup", "0::/scope\n");
    turn(&tree);
    put_cgroup(&tree, "cg/shell", "10000 100000", 99);
    put_cgroup(&tree, "cg/scope", "20000 100000", 9);
    assert_result(&tree, 200000, 8);
    AUTO_FREE char *scope = xasprintf("%s/cg/scope", tree.root);
    remove_tree(scope);
    assert_result(&tree, 200000, 8);
    assert_result(&tree, 200000, 8);
    tree_deinit(&tree);
}

TEST(version_1_is_read_from_its_own_files)
{
    struct tree tree;
    tree_init(&tree);
    put_file(tree.root, "7/cgroup", "2:cpu:/job\n0::/\n");
    put_file(tree.root, "v1/job/cpu.cfs_quota_us", "25000\n");
    put_file(tree.root, "v1/job/cpu.cfs_period_us", "50000\n");
    put_file(tree.root, "v1/job/cpu.stat", "nr_periods 1\nnr_throttled 1\nthrottled_time 1\n");
    turn(&tree);
    put_file(tree.root, "v1/job/cpu.stat",
             "nr_periods 5\nnr_throttled 3\nthrottled_time 2000001\n");
    assert_result(&tree, 500000, 2);
    tree_deinit(&tree);
}

TEST(another_container_is_read_through_its_own_mount)
{
    struct tree tree;
    tree_init(&tree);
    put_file(tree.root, "7/cgroup", "0::/../other\n");
    put_file(tree.root, "7/mountinfo", MOUNT("/../other", "/sys/fs/cgroup"));
    put_cgroup(&tree, "7/root/sys/fs/cgroup", "20000 100000", 1);
    turn(&tree);
    put_cgroup(&tree, "7/root/sys/fs/cgroup", "20000 100000", 4);
    assert_result(&tree, 200000, 3);
    tree_deinit(&tree);
}

RUN_TESTS(CASE(a_cgroup_is_found_below_the_root_of_a_mount),
          CASE(a_cgroup_outside_the_namespace_needs_a_mount_from_there),
          CASE(version_1_has_the_controller_if_it_lists_it),
          CASE(limits_and_figures_of_both_versions),
          CASE(the_tightest_limit_that_throttled_during_the_run_is_taken),
          CASE(a_process_moves_and_its_cgroup_vanishes), CASE(version_1_is_read_from_its_own_files),
          CASE(another_container_is_read_through_its_own_mount))
