// Another wheel's library, built for the old libstdc++. Its checks pass C++ objects to and from library.cpp.
#include <dlfcn.h>
#include <iostream>
#include <sstream>
#include <system_error>

#include "shared.h"

#define CALL(type, name) reinterpret_cast<type>(dlsym(library, name))

static void thrower() { throw std::invalid_argument("wrong"); }

CHECK(its_exception_is_counted_once) {
    try {
        CALL(void (*)(), "fail_on_a_file")();
    } catch (const std::system_error &) {
        return std::uncaught_exceptions() == 0;
    }
    return false;
}

CHECK(its_error_code_is_ours) {
    try {
        CALL(void (*)(), "fail_on_a_file")();
    } catch (const std::system_error &error) {
        return error.code() == std::errc::no_such_file_or_directory;
    }
    return false;
}

CHECK(it_catches_our_exception) { return CALL(bool (*)(void (*)()), "catches")(thrower); }

CHECK(it_sees_our_exception) {
    try {
        thrower();
    } catch (...) {
        return CALL(bool (*)(), "has_exception")();
    }
    return false;
}

CHECK(it_prints_to_our_stream) {
    std::ostringstream text;
    text.imbue(with_comma());
    CALL(void (*)(std::ostream &), "print_to")(text);
    return text.str() == "1,5\n";
}

CHECK(it_has_our_cout) {
    std::ostringstream text;
    auto before = std::cout.rdbuf(text.rdbuf());
    CALL(void (*)(), "print")();
    std::cout.rdbuf(before);
    return text.str() == "12";
}

CHECK(it_has_our_global_locale) {
    std::locale::global(with_comma());
    return CALL(std::string (*)(), "in_global_locale")() == "1,5";
}
