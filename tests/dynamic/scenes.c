/* dynamic-scenes SCENE [ARGUMENT...]: the jobs that the scripts beside it run. Each spawns itself. */
#include <dirent.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static char* self;
static int world_rank;
static int world_size;

static void require(int holds, const char* text, int line) {
  if (holds) return;
  printf("line %d: not true: %s\n", line, text);
  MPI_Abort(MPI_COMM_WORLD, 99);
}

static int number_in(const char* text) { return (int)strtol(text, NULL, 10); }

static int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

static void show_error(int code, int expected_class) {
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  int error_class = 0;
  MPI_Error_class(code, &error_class);
  MPI_Error_string(code, text, &length);
  printf("error: %s\n", text);
  REQUIRE(error_class == expected_class);
}

static void return_errors(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static void await_file(const char* name) {
  while (access(name, F_OK) != 0) usleep(10000);
}

/* From words such as "host=a". */
static MPI_Info info_from(char** words) {
  MPI_Info info;
  MPI_Info_create(&info);
  for (; *words; ++words) {
    char* value = strchr(*words, '=');
    *value = '\0';
    MPI_Info_set(info, *words, value + 1);
    *value = '=';
  }
  return info;
}

static MPI_Comm spawn_scene(const char* scene, char* argument, int count, MPI_Info info, MPI_Comm comm) {
  char* arguments[] = {(char*)scene, argument, NULL};
  MPI_Comm children = MPI_COMM_NULL;
  REQUIRE(MPI_Comm_spawn(self, arguments, count, info, size_of(comm) - 1, comm, &children,
                         MPI_ERRCODES_IGNORE) == MPI_SUCCESS);
  return children;
}

static MPI_Comm parents(void) {
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  return parent;
}

/* Merges the two groups, uses collectives, a window and a file, and disconnects. */
static void work_together(MPI_Comm other, int high) {
  enum { long_count = 100000 };
  MPI_Comm all;
  MPI_Comm host;
  int rank = 0;
  MPI_Intercomm_merge(other, high, &all);
  MPI_Comm_rank(all, &rank);
  const int size = size_of(all);
  const int next = (rank + 1) % size;
  int* data = malloc(long_count * sizeof(int));
  for (int i = 0; i < long_count; ++i) data[i] = rank + i;
  MPI_Allreduce(MPI_IN_PLACE, data, long_count, MPI_INT, MPI_SUM, all);
  for (int i = 0; i < long_count; ++i) REQUIRE(data[i] == size * (size - 1) / 2 + size * i);
  free(data);

  int* cell = NULL;
  MPI_Win window;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, all, &cell, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&next, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  REQUIRE(*cell == rank);
  MPI_Win_free(&window);

  MPI_File file;
  int read = -1;
  char name[4096] = "";
  if (rank == 0) REQUIRE(getcwd(name, sizeof name - 8) != NULL);
  MPI_Bcast(name, sizeof name, MPI_CHAR, 0, all);
  memcpy(name + strlen(name), "/data", 6);
  REQUIRE(MPI_File_open(all, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
  MPI_File_write_at_all(file, (MPI_Offset)sizeof(int) * next, &next, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(all);
  MPI_File_sync(file);
  MPI_File_read_at_all(file, (MPI_Offset)sizeof(int) * rank, &read, 1, MPI_INT, MPI_STATUS_IGNORE);
  REQUIRE(read == rank);
  MPI_File_close(&file);

  MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  if (rank == 0) printf("%d together, %d share memory\n", size, size_of(host));
  MPI_Comm_free(&host);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&other);
}

static void spawn(char** words) {
  MPI_Info info = info_from(words + 1);
  REQUIRE(parents() == MPI_COMM_NULL);
  work_together(spawn_scene("child", NULL, number_in(words[0]), info, MPI_COMM_WORLD), 0);
  MPI_Info_free(&info);
}

static void child(char** words) {
  char host[MPI_MAX_PROCESSOR_NAME];
  char folder[4096];
  int length = 0;
  int* program = NULL;
  MPI_Get_processor_name(host, &length);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &length);
  printf("child %d/%d on %s in %s, program %d%s\n", world_rank, world_size, host,
         strrchr(getcwd(folder, sizeof folder), '/') + 1, *program, words[0] ? words[0] : "");
  MPI_Errhandler handler;
  MPI_Comm_get_errhandler(parents(), &handler);
  if (handler == MPI_ERRORS_RETURN) printf("errors return in %d\n", world_rank);
  work_together(parents(), 1);
  REQUIRE(parents() == MPI_COMM_NULL);
}

static void multiple(char** words) {
  char* commands[] = {words[0], self};
  char* first[] = {"child", ", a 'b' $c", NULL};
  char* second[] = {"child", NULL};
  char** arguments[] = {first, second};
  const int counts[] = {1, 2};
  MPI_Info infos[] = {info_from(words + 1), MPI_INFO_NULL};
  int codes[] = {-1, -1, -1, -1};
  MPI_Comm children;
  return_errors();
  const int code =
      MPI_Comm_spawn_multiple(2, commands, arguments, counts, infos, 0, MPI_COMM_WORLD, &children, codes);
  const int each = code == MPI_SUCCESS ? MPI_SUCCESS : MPI_ERR_SPAWN;
  REQUIRE(codes[0] == each && codes[2] == each && codes[3] == -1);
  MPI_Info_free(&infos[0]);
  if (code == MPI_SUCCESS) {
    work_together(children, 0);
    return;
  }
  show_error(code, MPI_ERR_SPAWN);
  REQUIRE(children == MPI_COMM_NULL);
  puts("ready");
  fflush(stdout);
  await_file("stop");
  work_together(spawn_scene("child", NULL, 1, MPI_INFO_NULL, MPI_COMM_WORLD), 0);
}

static void universe(char** words) {
  int* size = NULL;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &found);
  REQUIRE(found && *size == number_in(words[0]));
  if (!words[1]) return;
  MPI_Comm children = spawn_scene("universe", words[1], 2, MPI_INFO_NULL, MPI_COMM_WORLD);
  MPI_Comm_free(&children);
}

/* Only rank 0 knows the children, until the two worlds are joined through it. */
static void bridge(char** words) {
  (void)words;
  const int is_child = parents() != MPI_COMM_NULL;
  MPI_Comm first = parents();
  MPI_Comm merged = MPI_COMM_NULL;
  MPI_Comm worlds;
  if (!is_child && world_rank == 0) first = spawn_scene("bridge", NULL, 2, MPI_INFO_NULL, MPI_COMM_SELF);
  if (first != MPI_COMM_NULL) MPI_Intercomm_merge(first, is_child, &merged);
  MPI_Intercomm_create(MPI_COMM_WORLD, 0, merged, !is_child, 5, &worlds);
  work_together(worlds, is_child);
}

/* Each generation spawns the next, disconnects and leaves. */
static void generations(char** words) {
  char left[16];
  MPI_Comm other = parents();
  if (other != MPI_COMM_NULL) MPI_Comm_disconnect(&other);
  printf("generation %s\n", words[0]);
  snprintf(left, sizeof left, "%d", number_in(words[0]) - 1);
  if (number_in(words[0]) == 0) return;
  other = spawn_scene("generations", left, 1, MPI_INFO_NULL, MPI_COMM_WORLD);
  MPI_Comm_disconnect(&other);
}

static int count_descriptors(int pid) {
  char path[64];
  int count = 0;
  snprintf(path, sizeof path, "/proc/%d/fd", pid);
  DIR* entries = opendir(path);
  while (entries && readdir(entries)) ++count;
  if (entries) closedir(entries);
  return count;
}

static int status_field(int pid, const char* name) {
  char line[256];
  int value = 0;
  snprintf(line, sizeof line, "/proc/%d/status", pid);
  FILE* status = fopen(line, "r");
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, name, strlen(name)) == 0) value = number_in(line + strlen(name));
  }
  fclose(status);
  return value;
}

/* Prints the descriptors and KiB of this rank, its daemon, its relay and mpirun after each of two batches. */
static void again(char** words) {
  if (parents() != MPI_COMM_NULL) {
    MPI_Comm parent = parents();
    MPI_Barrier(parent);
    MPI_Comm_disconnect(&parent);
    return;
  }
  for (int batch = 0; batch < 2; ++batch) {
    for (int i = 0; i < number_in(words[batch]); ++i) {
      MPI_Comm children = spawn_scene("again", NULL, 1, MPI_INFO_NULL, MPI_COMM_WORLD);
      MPI_Barrier(children);
      MPI_Comm_disconnect(&children);
    }
    for (int level = 0, pid = getpid(); level < 4; ++level, pid = status_field(pid, "PPid:"))
      printf("%d %d %d\n", level, count_descriptors(pid),
             status_field(pid, "RssAnon:") + status_field(pid, "RssShmem:"));
  }
}

/* The last child exits with a status, raises a negative one as a signal, or with 0 waits as its parent does.
 */
static void child_ends(char** words) {
  const int how = number_in(words[0]);
  MPI_Comm other = parents();
  if (other == MPI_COMM_NULL) {
    other = spawn_scene("child-ends", words[0], 2, MPI_INFO_NULL, MPI_COMM_WORLD);
    puts("ready");
    fflush(stdout);
    MPI_Recv(NULL, 0, MPI_INT, 1, 3, other, MPI_STATUS_IGNORE);
  } else if (world_rank == 1) {
    if (how < 0) raise(-how);
    if (how > 0) exit(how);
    MPI_Recv(NULL, 0, MPI_INT, 0, 4, other, MPI_STATUS_IGNORE);
  }
}

static void serve(char** words) {
  char port[MPI_MAX_PORT_NAME] = "";
  if (world_rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name("a/service", MPI_INFO_NULL, port);
    printf("ready %s\n", port);
    fflush(stdout);
  }
  await_file("accept");
  for (int i = 0; i < number_in(words[0]); ++i) {
    MPI_Comm client;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    if (getenv("DIE")) {
      fclose(fopen("die", "w"));
      MPI_Recv(NULL, 0, MPI_INT, 0, 0, client, MPI_STATUS_IGNORE);
    }
    work_together(client, 0);
  }
  if (world_rank != 0) return;
  MPI_Unpublish_name("a/service", MPI_INFO_NULL, port);
  MPI_Close_port(port);
}

/* To the port that is named, or with "-" to the one that is published. */
static void call(char** words) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm server;
  return_errors();
  int code = strcmp(words[0], "-") == 0 ? MPI_Lookup_name("a/service", MPI_INFO_NULL, port) : MPI_SUCCESS;
  if (code != MPI_SUCCESS) {
    show_error(code, MPI_ERR_NAME);
    return;
  }
  MPI_Info info = info_from(words + 1);
  code = MPI_Comm_connect(port[0] ? port : words[0], info, world_size - 1, MPI_COMM_WORLD, &server);
  MPI_Info_free(&info);
  if (code == MPI_SUCCESS && getenv("DIE")) {
    await_file("die");
    raise(SIGKILL);
  }
  code == MPI_SUCCESS ? work_together(server, 1) : show_error(code, MPI_ERR_PORT);
}

/* Two processes that are jobs of their own, with a socket between them. */
static int fork_with_socket(int* is_child) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) exit(98);
  *is_child = fork() == 0;
  close(ends[!*is_child]);
  return ends[*is_child];
}

static void join(int socket, int is_child) {
  MPI_Comm other;
  char letter = 'x';
  MPI_Comm_join(socket, &other);
  REQUIRE(write(socket, "j", 1) == 1 && read(socket, &letter, 1) == 1 && letter == 'j');
  work_together(other, is_child);
}

static void mistakes(char** words) {
  (void)words;
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm other;
  return_errors();
  show_error(MPI_Comm_spawn(self, NULL, -1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, NULL), MPI_ERR_ARG);
  show_error(MPI_Comm_spawn(NULL, NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, NULL), MPI_ERR_ARG);
  show_error(MPI_Comm_spawn(self, NULL, 1, MPI_INFO_NULL, 9, MPI_COMM_WORLD, &other, NULL), MPI_ERR_ROOT);
  show_error(MPI_Comm_join(-1, &other), MPI_ERR_ARG);
  MPI_Open_port(MPI_INFO_NULL, port);
  show_error(MPI_Unpublish_name("unknown", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
  MPI_Close_port(port);
  show_error(MPI_Close_port(port), MPI_ERR_PORT);
  show_error(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other), MPI_ERR_PORT);
  show_error(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other), MPI_ERR_PORT);
  show_error(MPI_Comm_connect("nonsense", MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other), MPI_ERR_PORT);
}

/* Under --with-ft. The last rank ends as in child_ends, or with 0 waits to be killed. The others have never
   spoken to it, and rank 0 spawns another. */
static void outlive(char** words) {
  const int how = number_in(words[0]);
  return_errors();
  if (world_rank == world_size - 1) {
    printf("ready %d\n", getppid());
    fflush(stdout);
    if (how < 0) raise(-how);
    if (how > 0) exit(how);
    pause();
  }
  REQUIRE(MPI_Recv(NULL, 0, MPI_INT, world_size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  printf("rank %d goes on\n", world_rank);
  if (world_rank == 0) work_together(spawn_scene("child", NULL, 1, MPI_INFO_NULL, MPI_COMM_SELF), 0);
}

/* Under --with-ft and over TCP, two ranks that are both alive lose their connection. */
static void quarrel(char** words) {
  (void)words;
  return_errors();
  MPI_Barrier(MPI_COMM_WORLD);
  for (int fd = 3; fd < 256 && world_rank == 1; ++fd) {
    struct sockaddr_storage other;
    socklen_t size = sizeof other;
    if (getpeername(fd, (struct sockaddr*)&other, &size) == 0 && other.ss_family != AF_UNIX)
      shutdown(fd, SHUT_RDWR);
  }
  REQUIRE(MPI_Recv(NULL, 0, MPI_INT, !world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  await_file("stop");
  puts("still here");
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*play)(char** words);
  } scenes[] = {
      {"spawn", spawn},    {"child", child}, {"multiple", multiple},       {"universe", universe},
      {"bridge", bridge},  {"again", again}, {"generations", generations}, {"child-ends", child_ends},
      {"serve", serve},    {"call", call},   {"mistakes", mistakes},       {"outlive", outlive},
      {"quarrel", quarrel}};
  int is_child = 0;
  const int socket = strcmp(argv[1], "join") == 0 ? fork_with_socket(&is_child) : -1;
  self = argv[0];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  world_size = size_of(MPI_COMM_WORLD);
  if (socket >= 0) join(socket, is_child);
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; ++i) {
    if (strcmp(argv[1], scenes[i].name) == 0) scenes[i].play(argv + 2);
  }
  MPI_Finalize();
  const char* status = getenv("FINAL_STATUS");
  return status && world_rank == 0 ? number_in(status) : 0;
}
