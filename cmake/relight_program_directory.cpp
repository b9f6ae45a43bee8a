// Compiled into each outside target that links relight::relight. Weak, since a program may consist
// of several of them.
extern "C" [[gnu::weak]] const char relight_program_directory[] = RELIGHT_PROGRAM_DIRECTORY;
