#include <cstdlib>
#include <new>
#include <stdexcept>
#include <string>

#include "own_error.h"
#include "question.h"

EXPORT const char *caught_from(void (*thrower)()) {
    try {
        thrower();
    } catch (const std::runtime_error &) {
        return "runtime_error";
    } catch (const std::logic_error &) {
        return "logic_error";
    } catch (const OwnError &) {
        return "OwnError";
    } catch (const std::bad_alloc &) {
        return "bad_alloc";
    } catch (...) {
        return "unknown";
    }
    return "nothing";
}

EXPORT int while_unwinding(int (*function)()) {
    struct Caller {
        int (*function)();
        int &result;
        ~Caller() { result = function(); }
    };
    int result = -1;
    try {
        Caller caller{function, result};
        throw 0;
    } catch (int) {
    }
    return result;
}

QUESTION(own) { return caught_from([] { throw OwnError(); }); }
QUESTION(from_the_runtime) { return caught_from([] { std::stoi("no number"); }); }
QUESTION(rethrown) { return caught_from([] { std::rethrow_exception(std::make_exception_ptr(OwnError())); }); }

QUESTION(out_of_memory) {
    return caught_from([] {
        static volatile size_t size = size_t(1) << 62;
        static void *volatile memory;
        memory = ::operator new(size);
    });
}

QUESTION(through_the_c_library) {
    return caught_from([] {
        int values[] = {2, 1};
        std::qsort(values, 2, sizeof(int), [](const void *, const void *) -> int { throw OwnError(); });
    });
}
