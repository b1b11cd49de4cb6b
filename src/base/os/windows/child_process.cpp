// child_process.h for Windows.
#include "base/os/child_process.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cwchar>
#include <sstream>

#include "base/os/failure.h"
#include "base/os/files.h"
#include "base/os/windows/handle.h"

namespace reprise {
namespace {

// Converts UTF-8 to UTF-16.
std::wstring wide(const std::string& text) {
  return std::filesystem::path(text).native();
}

// Windows passes one command line, which the child's C library splits. This quotes one argument so
// that it arrives unchanged. Backslashes are escapes only before a quote, so only those are
// doubled. For a batch file a quote is written as "", which the C library takes as one quote, and
// which keeps cmd.exe inside the quoted text.
std::wstring quoted_argument(std::wstring_view text, bool is_for_batch) {
  std::wstring word = L"\"";
  std::size_t backslashes = 0;
  for (const wchar_t c : text) {
    if (c == '"') word.append(backslashes, '\\').append(is_for_batch ? L"\"" : L"\\");
    // cmd.exe has no escape for %. So each % is followed by an empty substring of %cd%, which
    // leaves cmd.exe no variable's name to expand.
    word.append(c == '%' && is_for_batch ? L"%%cd:~,%" : std::wstring(1, c));
    backslashes = c == '\\' ? backslashes + 1 : 0;
  }
  return word.append(backslashes, '\\') + L'"';
}

struct CommandLine {
  std::wstring program;
  std::wstring text;
};

// npm installs its programs as batch files, and those must be run through cmd.exe.
CommandLine command_line(const ProcessOptions& options) {
  const std::wstring program = std::filesystem::path(options.program).make_preferred().native();
  const std::wstring extension = options.program.extension().native();
  const bool is_batch =
      _wcsicmp(extension.c_str(), L".cmd") == 0 || _wcsicmp(extension.c_str(), L".bat") == 0;
  std::wstring text = quoted_argument(program, is_batch);
  for (const std::string& argument : options.arguments) {
    if (is_batch && argument.find_first_of("\r\n") != std::string::npos) {
      throw Error::failed(options.program.string() + " cannot take a line break in an argument");
    }
    text += L' ' + quoted_argument(wide(argument), is_batch);
  }
  if (!is_batch) return {program, text};
  std::array<wchar_t, MAX_PATH> system{};
  GetSystemDirectoryW(system.data(), system.size());
  return {system.data() + std::wstring(L"\\cmd.exe"),
          L"cmd.exe /d /e:on /v:off /s /c \"" + text + L'"'};
}

// This process's environment with the changes applied, in the form that CreateProcessW takes:
// sorted by name without regard to case, with a null after each entry and one more at the end.
std::wstring environment_block(const std::map<std::string, std::string>& changes) {
  using ByName = decltype([](const std::wstring& a, const std::wstring& b) {
    return CompareStringOrdinal(a.c_str(), -1, b.c_str(), -1, TRUE) == CSTR_LESS_THAN;
  });
  std::map<std::wstring, std::wstring, ByName> variables;
  const std::unique_ptr<wchar_t, decltype(&FreeEnvironmentStringsW)> own(GetEnvironmentStringsW(),
                                                                         FreeEnvironmentStringsW);
  for (const wchar_t* entry = own.get(); *entry != 0; entry += std::wcslen(entry) + 1) {
    const wchar_t* equals = std::wcschr(entry + 1, '=');  // a name may start with '='
    if (equals != nullptr) variables[{entry, equals}] = equals + 1;
  }
  for (const auto& [name, value] : changes) variables[wide(name)] = wide(value);
  std::wstring block;
  for (const auto& [name, value] : variables) {
    if (!value.empty()) block += name + L'=' + value + L'\0';
  }
  return block + L'\0';
}

// A copy of the handle that a child process can inherit.
UniqueHandle inheritable(HANDLE handle) {
  HANDLE copy = nullptr;
  DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, TRUE,
                  DUPLICATE_SAME_ACCESS);
  return owned(copy);
}

// The child's standard input, output and error.
std::array<UniqueHandle, 3> child_streams(const std::filesystem::path& log) {
  if (log.empty()) {
    return {inheritable(GetStdHandle(STD_INPUT_HANDLE)),
            inheritable(GetStdHandle(STD_OUTPUT_HANDLE)),
            inheritable(GetStdHandle(STD_ERROR_HANDLE))};
  }
  const UniqueHandle file = open_shared(log, FILE_APPEND_DATA | SYNCHRONIZE, OPEN_ALWAYS);
  if (!file) throw system_failure("cannot write " + log.string());
  make_private(log);
  return {inheritable(open_shared("NUL", GENERIC_READ).get()), inheritable(file.get()),
          inheritable(file.get())};
}

// Handles the console's events while a child has the console. The child receives them too, so
// Ctrl-C and Ctrl-Break are ignored here. When the console closes, Windows ends this process as
// soon as the handler returns, so it sleeps to give the process a moment to clean up.
BOOL WINAPI leave_to_child(DWORD event) {
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) Sleep(INFINITE);
  return TRUE;
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path == nullptr ? "" : path);
  for (std::string folder; std::getline(folders, folder, ';');) {
    std::erase(folder, '"');
    for (const char* extension : {".exe", ".cmd", ".bat"}) {
      std::filesystem::path file = std::filesystem::path(folder) / (name + extension);
      std::error_code ignored;
      if (!folder.empty() && is_regular_file(file, ignored)) return file;
    }
  }
  return std::nullopt;
}

std::filesystem::path own_program() {
  std::wstring name(UNICODE_STRING_MAX_CHARS, L'\0');
  name.resize(GetModuleFileNameW(nullptr, name.data(), name.size()));
  if (name.empty()) throw system_failure("cannot find this program's file");
  return name;
}

ChildProcess::ChildProcess(const ProcessOptions& options) {
  CommandLine command = command_line(options);
  std::wstring environment = environment_block(options.environment);
  const std::array streams = child_streams(options.log);
  STARTUPINFOEXW start{.StartupInfo = {.cb = sizeof start,
                                       .dwFlags = STARTF_USESTDHANDLES,
                                       .hStdInput = streams[0].get(),
                                       .hStdOutput = streams[1].get(),
                                       .hStdError = streams[2].get()}};

  // The child inherits only the handles in this list. Otherwise it would keep every socket and
  // stream of this process open.
  std::vector<HANDLE> inherited;
  for (const UniqueHandle& stream : streams) {
    if (stream) inherited.push_back(stream.get());
  }
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> attributes(size);
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size);
  const bool inherits =
      !inherited.empty() &&
      UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                static_cast<void*>(inherited.data()),
                                inherited.size() * sizeof(HANDLE), nullptr, nullptr);

  const DWORD flags = CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT |
                      (options.log.empty() ? 0 : CREATE_NO_WINDOW);
  PROCESS_INFORMATION child{};
  const bool has_started =
      CreateProcessW(command.program.c_str(), command.text.data(), nullptr, nullptr, inherits,
                     flags, environment.data(), nullptr, &start.StartupInfo, &child);
  const std::error_code reason = last_system_error();
  DeleteProcThreadAttributeList(start.lpAttributeList);
  if (!has_started) throw system_failure("cannot run " + options.program.string(), reason);
  CloseHandle(child.hThread);
  handle_ = child.hProcess;
}

ChildProcess::~ChildProcess() {
  if (!status_ && !is_detached_) {
    TerminateProcess(handle_, EXIT_FAILURE);
    WaitForSingleObject(handle_, INFINITE);
  }
  CloseHandle(handle_);
}

void ChildProcess::kill() {
  if (!status_) TerminateProcess(handle_, EXIT_FAILURE);
}

std::optional<int> ChildProcess::wait(std::chrono::milliseconds timeout) {
  DWORD status = 0;
  if (WaitForSingleObject(handle_, timeout.count()) == WAIT_OBJECT_0 &&
      GetExitCodeProcess(handle_, &status)) {
    status_ = static_cast<int>(status);
  }
  return status_;
}

int ChildProcess::wait_in_foreground() {
  SetConsoleCtrlHandler(leave_to_child, TRUE);
  const int status = wait(std::chrono::milliseconds(INFINITE)).value_or(EXIT_FAILURE);
  SetConsoleCtrlHandler(leave_to_child, FALSE);
  return status;
}

}  // namespace reprise
