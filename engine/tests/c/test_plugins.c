/* Loading plug-ins, and ranking their devices. It runs in the folder of the toys. */
#include <stdlib.h>

#include "expect.h"

static int is(const char *asked, const char *name, const char *description) {
    felloe_device *device;
    const char *own_name, *own_description;
    return !felloe_device_find(asked, &device) && !felloe_device_name(device, &own_name) &&
           !felloe_device_description(device, &own_description) && !strcmp(own_name, name) &&
           strstr(own_description, description);
}

static void test_bad_plugins_add_nothing(void) {
    static const char *const refusals[][2] = {
        {"missing.toy", "cannot load missing.toy"},
        {".", "cannot load ."},
        {"no_entry.toy", "does not export felloe_plugin_v1"},
        {"small_plugin.toy", "its struct_size is too small"},
        {"small_driver.toy", "a driver's struct_size is too small"},
        {"no_upload.toy", "lacks a function"},
        {"misnamed.toy", "KIND:INDEX"},
        {"cpu.toy", "not 'cpu'"},
        {"stale.toy", "is for felloe 0.0.1"},
    };
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
            EXPECT_ERROR(felloe_plugin_load(refusals[i][0], NULL), FELLOE_BAD_PLUGIN, refusals[i][1]);
    EXPECT_NULL_REFUSED(felloe_plugin_load(NULL, NULL), "path");
    EXPECT(felloe_device_count() == 1 && felloe_unavailable_count() == 0);
}

static void test_loading_twice_adds_once(void) {
    const char *kind = "";
    EXPECT_OK(felloe_plugin_load("plain.toy", NULL));
    EXPECT_OK(felloe_plugin_load("./plain.toy", &kind));
    EXPECT(!strcmp(kind, "toy") && felloe_device_count() == 3);
    EXPECT(is(NULL, "cpu", "") && is("cpu:0", "cpu", "") && is("toy", "toy:0", "a toy") && is("toy:1", "toy:1", ""));
    felloe_device *device;
    EXPECT_ERROR(felloe_device_find("toy:2", &device), FELLOE_DEVICE_UNAVAILABLE, "'cpu', 'toy:0', 'toy:1'");
    EXPECT_ERROR(felloe_device_find("to", &device), FELLOE_DEVICE_UNAVAILABLE, "there is no device");
    EXPECT_ERROR(felloe_device_find("toys", &device), FELLOE_DEVICE_UNAVAILABLE, "there is no device");
}

static void test_each_name_gets_its_best_device(void) {
    felloe_device *before;
    const char *description = "";
    EXPECT_OK(felloe_device_find("toy:0", &before));
    EXPECT_OK(felloe_plugin_load("better.toy", NULL));
    EXPECT(is(NULL, "toy:0", "a better toy") && is("toy:1", "toy:1", "a toy"));
    EXPECT(felloe_device_count() == 3 && felloe_unavailable_count() == 0);
    EXPECT(!felloe_device_description(before, &description) && !strcmp(description, "a toy"));
}

static void test_a_score_of_zero_gives_the_reason(void) {
    felloe_device *device;
    const char *name = "", *reason = "";
    EXPECT_OK(felloe_plugin_load("absent.toy", NULL));
    EXPECT(felloe_device_count() == 3 && felloe_unavailable_count() == 2);
    EXPECT(!felloe_unavailable_at(1, &name, &reason) && !strcmp(name, "absent:1") && !strcmp(reason, "plug it in"));
    EXPECT_ERROR(felloe_unavailable_at(2, &name, &reason), FELLOE_INVALID_ARGUMENT, "below 2");
    EXPECT_ERROR(felloe_device_find("absent", &device), FELLOE_DEVICE_UNAVAILABLE, "is unavailable: plug it in");
    EXPECT(!device);
}

static void test_structures_of_a_later_header_are_taken(void) {
    EXPECT_OK(felloe_plugin_load("later.toy", NULL));
    EXPECT(is("later", "later:0", "a toy"));
}

int main(void) {
    test_bad_plugins_add_nothing();
    test_loading_twice_adds_once();
    test_each_name_gets_its_best_device();
    test_a_score_of_zero_gives_the_reason();
    test_structures_of_a_later_header_are_taken();
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
