#include <locale>

#define CHECK(name) extern "C" bool check_##name(void *library)

static std::locale with_comma() {
    struct Comma : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
    };
    return std::locale(std::locale::classic(), new Comma);
}
