"""DLLs that every Windows 10 has, or that come with CPython."""

from __future__ import annotations

import re

_SYSTEM = """
    activeds advapi32 amsi authz avicap32 avifil32 avrt bcrypt bcryptprimitives bluetoothapis cabinet cfgmgr32 cldapi
    clusapi combase comctl32 comdlg32 coremessaging credui crypt32 cryptbase cryptnet cryptsp cryptui cryptxml d2d1
    d3d10 d3d10_1 d3d10core d3d11 d3d12 d3d8 d3d9 d3dcompiler_47 dbgcore dbgeng dbghelp dcomp ddraw dhcpcsvc dinput
    dinput8 directml dnsapi dpapi dsound dsrole dwmapi dwrite dxcore dxgi dxva2 esent evr fltlib fontsub fwpuclnt gdi32
    gdiplus glu32 hid httpapi icu icuin icuuc imagehlp imm32 iphlpapi kernel32 kernelbase ksuser ktmw32 loadperf
    logoncli lz32 magnification mapi32 mf mfcore mfplat mfreadwrite mfsensorgroup mmdevapi mpr mprapi msacm32 mscms
    mscoree msdelta msdmo msftedit msi msimg32 mssign32 msvcp_win msvcrt msvfw32 mswsock ncrypt netapi32 netutils newdev
    ninput normaliz ntdll ntdsapi odbc32 odbccp32 ole32 oleacc oleaut32 oledlg opengl32 pdh powrprof prntvpt profapi
    propsys psapi quartz query qwave rasapi32 resutils rpcrt4 rstrtmgr rtutils samcli sechost secur32 sensapi setupapi
    sfc shcore shell32 shfolder shlwapi snmpapi srvcli sspicli t2embed tapi32 tbs tdh twinapi ucrtbase uiautomationcore
    urlmon user32 userenv usp10 uxtheme version virtdisk vssapi webauthn webservices websocket wer wevtapi winbio
    windowscodecs winhttp wininet winmm winscard winsta wintrust winusb wkscli wlanapi wldap32 ws2_32 wscapi wsdapi
    wsmsvc wsnmp32 wsock32 wtsapi32 xaudio2_9 xinput1_4 xinput9_1_0 xmllite xpsprint
"""
_WITH_PYTHON = "vcruntime140 vcruntime140_1"
_PRESENT = {f"{name}.dll" for name in f"{_SYSTEM} {_WITH_PYTHON}".split()} | {"winspool.drv", "bthprops.cpl"}
_API_SET = re.compile(r"(api|ext)-ms-[\w-]+\.dll")


def is_system_dll(name: str) -> bool:
    return name.lower() in _PRESENT or bool(_API_SET.fullmatch(name.lower()))
