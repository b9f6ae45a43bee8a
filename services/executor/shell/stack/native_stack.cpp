// Unwinds a C++ worker's stack, and finds the user's lines in it, with elfutils.

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <vector>

#include <boost/core/demangle.hpp>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include "relight/core/shared_library.hpp"
#include "thread_snapshot.hpp"

namespace relight::executor::stack {
namespace {

constexpr std::size_t max_native_frames = 256;
constexpr std::size_t frames_shown_without_own = 6;

struct Elfutils {
  SharedLibrary library{"libdw.so.1", "the stacks of C++ tasks"};
  RELIGHT_IMPORT(dwfl_begin);
  RELIGHT_IMPORT(dwfl_end);
  RELIGHT_IMPORT(dwfl_linux_proc_find_elf);
  RELIGHT_IMPORT(dwfl_linux_proc_report);
  RELIGHT_IMPORT(dwfl_report_end);
  RELIGHT_IMPORT(dwfl_attach_state);
  RELIGHT_IMPORT(dwfl_thread_state_registers);
  RELIGHT_IMPORT(dwfl_getthread_frames);
  RELIGHT_IMPORT(dwfl_frame_pc);
  RELIGHT_IMPORT(dwfl_addrmodule);
  RELIGHT_IMPORT(dwfl_module_info);
  RELIGHT_IMPORT(dwfl_module_addrname);
  RELIGHT_IMPORT(dwfl_module_addrinfo);
  RELIGHT_IMPORT(dwfl_module_addrdie);
  RELIGHT_IMPORT(dwarf_getsrc_die);
  RELIGHT_IMPORT(dwarf_linesrc);
  RELIGHT_IMPORT(dwarf_lineno);
  RELIGHT_IMPORT(dwarf_getfuncs);
  RELIGHT_IMPORT(dwarf_haspc);
  RELIGHT_IMPORT(dwarf_child);
  RELIGHT_IMPORT(dwarf_siblingof);
  RELIGHT_IMPORT(dwarf_tag);
  RELIGHT_IMPORT(dwarf_attr_integrate);
  RELIGHT_IMPORT(dwarf_formstring);
  RELIGHT_IMPORT(dwarf_formudata);
  RELIGHT_IMPORT(dwarf_getsrcfiles);
  RELIGHT_IMPORT(dwarf_filesrc);
};

const Elfutils& dw() {
  static const Elfutils loaded;
  return loaded;
}

std::string text_or_nothing(const char* text) { return text != nullptr ? text : ""; }

/// Without parameters and template arguments, which can fill a screen.
std::string short_name(const std::string& symbol) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  std::string name = symbol.starts_with("_Z") ? boost::core::demangle(symbol.c_str()) : symbol;
  for (auto at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous)) {
    name.erase(at, anonymous.size());
  }
  const std::string plain = name.substr(0, name.find_first_of("<("));
  // A function that takes a lambda names it too, but not as the class of its own operator().
  if (plain == "operator" || name.find("}::operator()") != std::string::npos) return "lambda";
  return plain.empty() ? "?" : plain;
}

struct NativeFrame {
  /// Mangled, if it has such a name.
  std::string function;
  /// Empty without debug information.
  std::string file;
  std::uint64_t line = 0;
  std::string module;

  bool is_users() const {
    const auto in_system = [](std::string_view path) {
      return path.starts_with("/usr/include/") || path.starts_with("/usr/lib") ||
             path.starts_with("/lib") || path.starts_with('[');
    };
    if (in_system(module) || in_system(file)) return false;
    if (file.find("/include/relight/") != std::string::npos ||
        file.find("/include/c++/") != std::string::npos) {
      return false;
    }
    if (!function.starts_with("_Z")) return !file.empty();
    // What follows these marks of nesting is its outermost namespace.
    const std::string_view name = std::string_view{function}.substr(
        std::min(function.find_first_not_of("_ZNK"), function.size()));
    return std::ranges::none_of(std::array{"7relight", "S", "9__gnu_cxx", "5boost", "3fmt"},
                                [&](const char* library) { return name.starts_with(library); });
  }

  wire::StackFrameT shown() const {
    const std::string path = std::filesystem::path{file}.lexically_normal();
    return {.function = short_name(function),
            .place = file.empty() ? module.substr(module.rfind('/') + 1)
                                  : fmt::format("{}:{}", path, line)};
  }
};

class Process {
 public:
  Process(const Memory& memory, pid_t pid) : memory_(memory), pid_(pid) {
    // Only the files that the worker has loaded are read; no server is asked for more.
    static const Dwfl_Callbacks files{.find_elf = dw().dwfl_linux_proc_find_elf,
                                      .find_debuginfo = [](auto...) { return -1; }};
    session_.reset(dw().dwfl_begin(&files));
    if (!session_ || dw().dwfl_linux_proc_report(session_.get(), pid) != 0 ||
        dw().dwfl_report_end(session_.get(), nullptr, nullptr) != 0) {
      throw Error("cannot list the files that its worker has loaded");
    }
  }

  /// An address in each function on the stack, innermost first.
  std::vector<Dwarf_Addr> unwind() {
    static const Dwfl_Thread_Callbacks thread{.next_thread = next_thread,
                                              .memory_read = read_word,
                                              .set_initial_registers = set_registers};
    if (!dw().dwfl_attach_state(session_.get(), nullptr, pid_, &thread, this)) {
      throw Error("cannot read its worker's program");
    }
    snapshot_ = take_snapshot(memory_, pid_);
    std::vector<Dwarf_Addr> addresses;
    dw().dwfl_getthread_frames(session_.get(), pid_, add_address, &addresses);
    auto& frame_pointer = snapshot_.registers[ThreadSnapshot::frame_pointer];
    if (frame_pointer || addresses.empty()) return addresses;
    frame_pointer = find_frame_of(addresses.back());
    addresses.clear();
    dw().dwfl_getthread_frames(session_.get(), pid_, add_address, &addresses);
    return addresses;
  }

  /// Adds the function at the address, after those that are inlined there.
  void add_frames(Dwarf_Addr address, std::vector<NativeFrame>& frames) {
    Dwfl_Module* const module = dw().dwfl_addrmodule(session_.get(), address);
    if (module == nullptr) return;
    NativeFrame frame{.module = text_or_nothing(dw().dwfl_module_info(
                          module, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr))};
    Dwarf_Addr bias = 0;
    if (Dwarf_Die* const unit = dw().dwfl_module_addrdie(module, address, &bias)) {
      int line = 0;
      if (Dwarf_Line* const row = dw().dwarf_getsrc_die(unit, address - bias);
          row != nullptr && dw().dwarf_lineno(row, &line) == 0) {
        frame.file = text_or_nothing(dw().dwarf_linesrc(row, nullptr, nullptr));
        frame.line = line;
      }
      for (Dwarf_Die& call : inlined_calls(*unit, address - bias)) {
        frame.function = name_of(call);
        frames.push_back(frame);
        frame.file = file_of(*unit, number_of(call, DW_AT_call_file));
        frame.line = number_of(call, DW_AT_call_line);
      }
    }
    frame.function = text_or_nothing(dw().dwfl_module_addrname(module, address));
    frames.push_back(std::move(frame));
  }

 private:
  /// Without the frame pointer, unwinding ends at the first function that uses it. That pointer
  /// lies just below the function's return address, which follows a direct call of the function.
  std::optional<std::uint64_t> find_frame_of(Dwarf_Addr address) const {
    constexpr std::size_t word = sizeof(std::uint64_t);
    constexpr std::size_t call_bytes = 5;
    Dwfl_Module* const module = dw().dwfl_addrmodule(session_.get(), address);
    GElf_Off offset = 0;
    GElf_Sym symbol;
    if (dw().dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr) ==
        nullptr)
      return {};
    const std::string& top = snapshot_.stack_top;
    for (std::size_t at = word; at + word <= top.size(); at += word) {
      std::uint64_t back = 0;
      std::memcpy(&back, &top[at], word);
      if (dw().dwfl_addrmodule(session_.get(), back) != module) continue;
      const std::string call = memory_.bytes_at(back - call_bytes, call_bytes);
      if (call.size() != call_bytes || call[0] != '\xe8') continue;
      std::int32_t distance = 0;
      std::memcpy(&distance, &call[1], sizeof distance);
      if (back + distance == address - offset) {
        return snapshot_.registers[ThreadSnapshot::stack_pointer].value_or(0) + at - word;
      }
    }
    return {};
  }

  static pid_t next_thread(Dwfl* /*session*/, void* self, void** thread) {
    return std::exchange(*thread, self) == nullptr ? static_cast<Process*>(self)->pid_ : 0;
  }

  static bool read_word(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    const Process& process = *static_cast<Process*>(self);
    const std::string& top = process.snapshot_.stack_top;
    const std::uint64_t offset =
        address - process.snapshot_.registers[ThreadSnapshot::stack_pointer].value_or(0);
    const std::string bytes = offset < top.size() ? top.substr(offset, sizeof *word)
                                                  : process.memory_.bytes_at(address, sizeof *word);
    std::memcpy(word, bytes.data(), bytes.size());
    return bytes.size() == sizeof *word;
  }

  static bool set_registers(Dwfl_Thread* thread, void* self) {
    int number = 0;
    for (const std::optional<Dwarf_Word>& value :
         static_cast<Process*>(self)->snapshot_.registers) {
      if (value && !dw().dwfl_thread_state_registers(thread, number, 1, &*value)) return false;
      ++number;
    }
    return true;
  }

  static int add_address(Dwfl_Frame* frame, void* list) {
    auto& addresses = *static_cast<std::vector<Dwarf_Addr>*>(list);
    Dwarf_Addr address = 0;
    bool is_exact = false;
    if (!dw().dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
    // A return address may belong to the next line.
    addresses.push_back(is_exact ? address : address - 1);
    return addresses.size() < max_native_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  static std::string name_of(Dwarf_Die& function) {
    Dwarf_Attribute attribute;
    for (const unsigned name : {DW_AT_linkage_name, DW_AT_name}) {
      if (dw().dwarf_attr_integrate(&function, name, &attribute) != nullptr)
        return text_or_nothing(dw().dwarf_formstring(&attribute));
    }
    return {};
  }

  static Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dw().dwarf_formudata(dw().dwarf_attr_integrate(&entry, name, &attribute), &number);
    return number;
  }

  static std::string file_of(Dwarf_Die& unit, Dwarf_Word index) {
    Dwarf_Files* files = nullptr;
    if (dw().dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return {};
    return text_or_nothing(dw().dwarf_filesrc(files, index, nullptr, nullptr));
  }

  /// Innermost first. dwarf_getscopes() would miss lambdas, which are described inside functions
  /// that do not have their addresses.
  std::vector<Dwarf_Die> inlined_calls(Dwarf_Die& unit, Dwarf_Addr address) {
    const auto [known, added] = functions_.try_emplace(unit.addr);
    std::vector<Dwarf_Die>& functions = known->second;
    const auto keep = [](Dwarf_Die* function, void* list) -> int {
      static_cast<std::vector<Dwarf_Die>*>(list)->push_back(*function);
      return DWARF_CB_OK;
    };
    if (added) dw().dwarf_getfuncs(&unit, keep, &functions, 0);
    const auto covers = [&](Dwarf_Die& entry) { return dw().dwarf_haspc(&entry, address) > 0; };
    const auto function = std::ranges::find_if(functions, covers);
    std::vector<Dwarf_Die> calls;
    Dwarf_Die entry;
    bool more = function != functions.end() && dw().dwarf_child(&*function, &entry) == 0;
    while (more) {
      Dwarf_Die seen = entry;
      if (!covers(seen)) {
        more = dw().dwarf_siblingof(&seen, &entry) == 0;
        continue;
      }
      if (dw().dwarf_tag(&seen) == DW_TAG_inlined_subroutine) calls.insert(calls.begin(), seen);
      more = dw().dwarf_child(&seen, &entry) == 0;
    }
    return calls;
  }

  const Memory& memory_;
  pid_t pid_;
  std::unique_ptr<Dwfl, decltype(&::dwfl_end)> session_{nullptr, dw().dwfl_end};
  ThreadSnapshot snapshot_;
  /// Of each compilation unit that was looked at.
  std::map<const void*, std::vector<Dwarf_Die>> functions_;
};

}  // namespace

wire::StackTakenT read_native_stack(const Memory& memory, pid_t pid) {
  Process process{memory, pid};
  std::vector<NativeFrame> frames;
  for (const Dwarf_Addr address : process.unwind()) process.add_frames(address, frames);
  frames.erase(
      std::ranges::find_if(frames,
                           [](const NativeFrame& frame) {
                             return frame.function.starts_with("_ZN7relight6worker7Attempt3run");
                           }),
      frames.end());

  wire::StackTakenT stack;
  const auto first_own = std::ranges::find_if(frames, &NativeFrame::is_users);
  if (first_own == frames.end()) {
    frames.resize(std::min(frames.size(), frames_shown_without_own));
    for (const NativeFrame& frame : frames) stack.frames.push_back(frame.shown());
    stack.problem = "it is in Relight's own code, or the program was built without -g or -g1";
    return stack;
  }
  // What the user's code is waiting in is worth a line too.
  if (first_own != frames.begin()) stack.frames.push_back(std::prev(first_own)->shown());
  for (const NativeFrame& frame : frames) {
    if (frame.is_users()) stack.frames.push_back(frame.shown());
  }
  if (first_own->file.empty()) stack.problem = "build the program with -g or -g1 to see its lines";
  return stack;
}

}  // namespace relight::executor::stack
