"""The libraries that an Android app may load without holding them. A test compares them with auditwheel's policy."""

from __future__ import annotations

# By the API level that brought them. Those that end in _python come with CPython.
_LIBRARIES = {
    21: "android c crypto_python dl EGL GLESv1_CM GLESv2 jnigraphics log m mediandk OpenMAXAL OpenSLES sqlite3_python "
    "ssl_python z",
    24: "camera2ndk vulkan",
    26: "aaudio sync",
    27: "neuralnetworks",
}


def system_libraries(api: int) -> frozenset[str]:
    rows = (names for since, names in _LIBRARIES.items() if since <= max(api, min(_LIBRARIES)))
    return frozenset(f"lib{name}.so" for names in rows for name in names.split())
