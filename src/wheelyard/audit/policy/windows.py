"""DLLs that every Windows 10 has, or that come with CPython."""

from __future__ import annotations

import re

_SYSTEM = """
    activeds advapi32 amsi authz avicap32 avifil32 avrt bcrypt bcryptprimitives bluetoothapis cabinet cfgmgr32 clusapi
    combase comctl32 comdlg32 coremessaging credui crypt32 cryptbase cryptnet cryptsp cryptui d2d1 d3d9 d3d10 d3d10_1
    d3d11 d3d12 d3dcompiler_47 dbgcore dbgeng dbghelp dcomp ddraw dhcpcsvc dinput8 directml dnsapi dsound dwmapi dwrite
    dxcore dxgi dxva2 esent evr fltlib fontsub fwpuclnt gdi32 gdiplus glu32 hid httpapi icu icuin icuuc imagehlp imm32
    iphlpapi kernel32 kernelbase ksuser ktmw32 loadperf lz32 mapi32 mf mfplat mfreadwrite mmdevapi mpr msacm32 mscms
    mscoree msi msimg32 msvcp_win msvcrt msvfw32 mswsock ncrypt netapi32 netutils normaliz ntdll ntdsapi odbc32 odbccp32
    ole32 oleacc oleaut32 oledlg opengl32 pdh powrprof propsys psapi rasapi32 rpcrt4 rstrtmgr sechost secur32 sensapi
    setupapi sfc shcore shell32 shlwapi sspicli synchronization tbs tdh ucrtbase uiautomationcore urlmon user32 userenv
    usp10 uxtheme version virtdisk wer wevtapi windowscodecs winhttp wininet winmm winscard wintrust winusb wlanapi
    wldap32 ws2_32 wsock32 wtsapi32 xinput1_4 xinput9_1_0 xmllite
"""
_WITH_PYTHON = "vcruntime140 vcruntime140_1"
_PRESENT = {f"{name}.dll" for name in f"{_SYSTEM} {_WITH_PYTHON}".split()} | {"winspool.drv", "bthprops.cpl"}
_API_SET = re.compile(r"(api|ext)-ms-[\w-]+\.dll")


def is_system_dll(name: str) -> bool:
    return name.lower() in _PRESENT or bool(_API_SET.fullmatch(name.lower()))
