// A module whose function gives up the interpreter's lock while it has an object to destroy.
#include <Python.h>

#ifdef _WIN32
extern "C" __declspec(dllimport) void Sleep(unsigned long);
#define usleep(microseconds) Sleep((microseconds) / 1000)
#endif

static volatile int calls;

static PyObject *work(PyObject *, PyObject *) {
    struct Counter {
        ~Counter() { calls = calls + 1; }
    } counter;
    Py_BEGIN_ALLOW_THREADS
    usleep(1000);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"work", work, METH_NOARGS, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "libdaemon", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_libdaemon() { return PyModule_Create(&definition); }
