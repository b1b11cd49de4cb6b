// Rust's random numbers come from this DLL, which Windows 10 has and Debian 12's Wine 8.0 lacks.
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T size) {
  return RtlGenRandom(bytes, size);
}
