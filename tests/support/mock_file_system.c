/* LD_PRELOAD mock of network file systems.
 *
 * MOCK_FS=nfs          no O_TMPFILE; unlinking an open file renames it to .nfsNNNN, and unlinking that gives EBUSY
 * MOCK_FS=smb          flock is mandatory: I/O through another descriptor of a locked file gives EACCES
 * MOCK_FS=no_flock     flock gives ENOSYS
 * MOCK_FS=no_dir_sync  fsync of a directory gives EINVAL
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FD 1024
#define CALL_NEXT(name, ...) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(__VA_ARGS__)
#define FAIL_WITH(code) (errno = (code), -1)

static char is_locked[MAX_FD];

static int is_mode(const char *expected) {
    const char *mode = getenv("MOCK_FS");
    return mode && !strcmp(mode, expected);
}

/* Returns a descriptor of `file` other than `excluded_fd`, or -1. */
static int find_descriptor(const struct stat *file, int excluded_fd, int must_be_locked) {
    struct stat other;
    for (int fd = 3; fd < MAX_FD; fd++)
        if (fd != excluded_fd && (is_locked[fd] || !must_be_locked) && !fstat(fd, &other) &&
            other.st_ino == file->st_ino && other.st_dev == file->st_dev)
            return fd;
    return -1;
}

static int has_lock_conflict(int fd) {
    struct stat file;
    return is_mode("smb") && !fstat(fd, &file) && find_descriptor(&file, fd, 1) >= 0;
}

static int is_silly_renamed(const char *path) {
    const char *slash = strrchr(path, '/');
    return !strncmp(slash ? slash + 1 : path, ".nfs", 4);
}

int open64(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    if (is_mode("nfs") && (flags & O_TMPFILE) == O_TMPFILE) return FAIL_WITH(EOPNOTSUPP);
    return CALL_NEXT(open64, path, flags, mode);
}

int unlink(const char *path) {
    struct stat file;
    if (!is_mode("nfs") || lstat(path, &file) || find_descriptor(&file, -1, 0) < 0) return CALL_NEXT(unlink, path);
    if (is_silly_renamed(path)) return FAIL_WITH(EBUSY);
    const char *slash = strrchr(path, '/');
    char renamed[4096];
    snprintf(renamed, sizeof renamed, "%.*s.nfs%016lx", slash ? (int)(slash + 1 - path) : 0, path, file.st_ino);
    return rename(path, renamed);
}

int close(int fd) {
    char link[32], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    int needs_removal = is_mode("nfs") && readlink(link, path, sizeof path - 1) > 0 && is_silly_renamed(path);
    if (fd >= 0 && fd < MAX_FD) is_locked[fd] = 0;
    int result = CALL_NEXT(close, fd);
    if (needs_removal) unlink(path);
    return result;
}

int flock(int fd, int operation) {
    if (is_mode("no_flock")) return FAIL_WITH(ENOSYS);
    int result = CALL_NEXT(flock, fd, operation);
    if (!result && fd < MAX_FD) is_locked[fd] = 1;
    return result;
}

ssize_t pwrite64(int fd, const void *buffer, size_t length, off64_t offset) {
    return has_lock_conflict(fd) ? FAIL_WITH(EACCES) : CALL_NEXT(pwrite64, fd, buffer, length, offset);
}

int fsync(int fd) {
    struct stat file;
    if (is_mode("no_dir_sync") && !fstat(fd, &file) && S_ISDIR(file.st_mode)) return FAIL_WITH(EINVAL);
    return CALL_NEXT(fsync, fd);
}
