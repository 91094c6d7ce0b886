// The MPI program of the tests and the benchmark. Its first argument picks a part to play.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;

static int exists(const char *path) { return access(path, F_OK) == 0; }

static void await(const char *path) {
	while (!exists(path)) usleep(10000);
}

static int sum(int value, MPI_Comm comm) {
	int total;
	MPI_Allreduce(&value, &total, 1, MPI_INT, MPI_SUM, comm);
	return total;
}

static void hello(void) {
	int *app, known, local_size, total = sum(rank, MPI_COMM_WORLD);
	MPI_Comm local;
	MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &known);
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
	MPI_Comm_size(local, &local_size);
	MPI_Comm_free(&local);
	printf("rank %d of %d: sum %d, app %d, %d on this node\n", rank, size, total, known ? *app : -1, local_size);
}

// steps takes three steps, each once the file go-STEP exists, and saves a checkpoint after each.
static void steps(void) {
	int step = 0;
	FILE *f = fopen("checkpoint", "r");
	if (f && (fscanf(f, "%d", &step) != 1 || fclose(f))) MPI_Abort(MPI_COMM_WORLD, 1);
	printf("%d ranks start at step %d\n", size, step);
	while (++step <= 3) {
		char gate[16];
		snprintf(gate, sizeof gate, "go-%d", step);
		await(gate);
		int ranks = sum(1, MPI_COMM_WORLD);
		if (rank == 0 && (!(f = fopen("checkpoint", "w")) || fprintf(f, "%d", step) < 0 || fclose(f))) MPI_Abort(MPI_COMM_WORLD, 1);
		MPI_Barrier(MPI_COMM_WORLD);
		printf("step %d on %d ranks\n", step, ranks);
	}
}

static void serve(const char *service) {
	char port[MPI_MAX_PORT_NAME];
	MPI_Comm other;
	if (rank == 0) {
		MPI_Open_port(MPI_INFO_NULL, port);
		MPI_Publish_name(service, MPI_INFO_NULL, port);
		puts("published");
	}
	MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
	printf("the client sent %d\n", sum(7, other));
	MPI_Comm_disconnect(&other);
	if (rank == 0) MPI_Close_port(port);
}

static void call(const char *service) {
	char port[MPI_MAX_PORT_NAME];
	MPI_Comm other;
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	if (MPI_Lookup_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS) {
		puts("not found");
		return;
	}
	MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
	printf("the server sent %d\n", sum(35, other));
	MPI_Comm_disconnect(&other);
}

// spawn starts two copies of this program. All go on until the file go exists.
static void spawn(char **argv) {
	MPI_Comm other;
	MPI_Comm_get_parent(&other);
	int parent = other == MPI_COMM_NULL;
	if (parent) MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
	int others = sum(1, other);
	printf("%s %d of %d meets %d\n", parent ? "parent" : "child", rank, size, others);
	await("go");
	MPI_Comm_disconnect(&other);
}

#ifdef MPI_SESSION_NULL
// session makes a communicator with no MPI_Init.
static int session(void) {
	MPI_Session s;
	MPI_Group group;
	MPI_Comm comm;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &s);
	MPI_Group_from_session_pset(s, "mpi://WORLD", &group);
	MPI_Comm_create_from_group(group, "ranks", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	printf("a session of %d\n", sum(1, comm));
	MPI_Comm_free(&comm);
	MPI_Group_free(&group);
	return MPI_Session_finalize(&s);
}
#endif

int main(int argc, char **argv) {
	static char line[BUFSIZ];
	const char *part = argc > 1 ? argv[1] : "hello";
#ifdef MPI_SESSION_NULL
	if (!strcmp(part, "session")) return session();
#endif
	MPI_Init(&argc, &argv);
	setvbuf(stdout, line, _IOLBF, sizeof line); // MPI_Init turns buffering off, which would mix the ranks' lines
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (!strcmp(part, "hello")) hello();
	if (!strcmp(part, "steps")) steps();
	if (!strcmp(part, "serve")) serve(argv[2]);
	if (!strcmp(part, "call")) call(argv[2]);
	if (!strcmp(part, "spawn")) spawn(argv);
	if (!strcmp(part, "abort")) {
		if (rank == 1) MPI_Abort(MPI_COMM_WORLD, atoi(argv[2]));
		pause();
	}
	return MPI_Finalize();
}
