// system.h for Windows.
#include "base/os/system.h"

#include <io.h>
#include <windows.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "base/os/failure.h"

namespace reprise {
namespace {

std::atomic<HANDLE> stop_event = nullptr;  // null until catch_stop_signals()

// Windows calls this on a thread of its own. Returning false for a second Ctrl-C or Ctrl-Break ends
// the process. After any other event, such as a closing console, Windows ends the process when this
// returns or after five seconds, so it sleeps to leave the server that time.
BOOL WINAPI on_console_event(DWORD event) {
  static std::atomic<bool> was_pressed = false;
  SetEvent(stop_event);
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return !was_pressed.exchange(true);
}

const char* truncation_message = nullptr;

// EXCEPTION_IN_PAGE_ERROR is what touching a mapped page raises when its file cannot be read.
LONG WINAPI on_exception(EXCEPTION_POINTERS* exception) {
  if (exception->ExceptionRecord->ExceptionCode == EXCEPTION_IN_PAGE_ERROR) {
    std::fputs(truncation_message, stderr);
    TerminateProcess(GetCurrentProcess(), 1);
  }
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

std::error_code last_system_error() {
  return {static_cast<int>(GetLastError()), std::system_category()};
}

// Arguments, variables and the C library's paths are UTF-8 already, because of reprise.manifest.
void set_up_process() {
  SetConsoleOutputCP(CP_UTF8);
  SetDllDirectoryW(L"");
}

std::string system_name() {
  return "Windows";
}

// Counts the allowed physical cores of the fastest kind. Windows gives the fastest cores the
// highest EfficiencyClass.
int usable_cores() {
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &bytes);
  std::vector<std::byte> records(bytes);
  const auto record_at = [&](std::size_t offset) {
    return reinterpret_cast<SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX*>(records.data() + offset);
  };
  if (!GetLogicalProcessorInformationEx(RelationProcessorCore, record_at(0), &bytes)) return 1;
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  if (allowed == 0) allowed = ~allowed;  // the process spans several groups of processors
  std::map<int, int> cores_by_class;
  for (std::size_t offset = 0; offset < bytes; offset += record_at(offset)->Size) {
    const PROCESSOR_RELATIONSHIP& core = record_at(offset)->Processor;
    if ((core.GroupMask[0].Mask & allowed) != 0) ++cores_by_class[core.EfficiencyClass];
  }
  return cores_by_class.empty() ? 1 : cores_by_class.rbegin()->second;
}

void set_variable_if_unset(const char* name, const char* value) {
  if (std::getenv(name) == nullptr) _putenv_s(name, value);
}

double thread_seconds() {
  FILETIME unused{};
  FILETIME kernel{};
  FILETIME user{};
  GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
  // A FILETIME counts ticks of 100 ns.
  const auto seconds = [](FILETIME time) {
    return ((time.dwHighDateTime * 0x1p32) + time.dwLowDateTime) / 1e7;
  };
  return seconds(kernel) + seconds(user);
}

bool stderr_is_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode);
}

void ignore_broken_pipes() {}

void allow_many_files() {
  constexpr int kMostStreams = 8192;
  _setmaxstdio(kMostStreams);
}

void catch_stop_signals() {
  if (stop_event != nullptr) return;
  stop_event = CreateEventW(nullptr, /*manual reset*/ TRUE, FALSE, nullptr);
  if (stop_event == nullptr || !SetConsoleCtrlHandler(on_console_event, TRUE)) {
    throw system_failure("cannot catch Ctrl-C");
  }
}

bool wait_for_stop_signal(std::chrono::milliseconds timeout) {
  return WaitForSingleObject(stop_event, timeout.count()) == WAIT_OBJECT_0;
}

void request_stop() {
  if (stop_event == nullptr) std::_Exit(EXIT_SUCCESS);
  SetEvent(stop_event);
}

void* find_export(const void* address, const char* name) {
  constexpr DWORD kByAddress =
      GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE library = nullptr;
  if (GetModuleHandleExW(kByAddress, static_cast<LPCWSTR>(address), &library) == 0) return nullptr;
  return reinterpret_cast<void*>(GetProcAddress(library, name));
}

void exit_on_truncated_file(const char* message) {
  truncation_message = message;
  AddVectoredExceptionHandler(0, on_exception);
}

}  // namespace reprise
