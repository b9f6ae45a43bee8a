# libdw is loaded when a C++ task's stack is first read, so only its headers are needed here.
find_path(RELIGHT_FOLDER_OF_LIBDW elfutils/libdwfl.h REQUIRED)

relight_library(stack native_stack.cpp python_stack.cpp reader.cpp thread_snapshot.cpp
  LINK relight_wire PRIVATE relight_mailbox ${CMAKE_DL_LIBS})
target_include_directories(relight_stack SYSTEM PRIVATE ${RELIGHT_FOLDER_OF_LIBDW})
