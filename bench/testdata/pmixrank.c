// A simulated rank, which asks in PMIx what Open MPI does: it commits an address, passes a fence,
// and gets the address of a rank on another node. It exits with 1 at a wrong answer.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HEADER = 16, JOB_DATA = 0, COMMIT = 2, FENCE = 3, GET = 4, FINALIZE = 5 };

static int server;
static char message[1 << 20];
static size_t used = HEADER;

static void require(int ok) {
	if (!ok) exit(1);
}

static void add(const void *data, size_t n) { memcpy(message + used, data, n), used += n; }
static void add_byte(char b) { add(&b, 1); }
static void add_number(uint32_t n) { add(&(uint32_t){htonl(n)}, 4); }
static void add_size(uint32_t n) { add("\0\x0f", 2), add_number(0), add_number(n); }
static void add_text(const char *s) { add(s, strlen(s) + 1); }
static void add_string(const char *s) { add_number(strlen(s) + 1), add_text(s); }
static void field(void) { add_number(1); }
static void command(char number) { field(), add_byte(number); }

static void send_message(uint32_t length) {
	memcpy(message, (uint32_t[]){0, htonl(101), length, 0}, HEADER);
	require(write(server, message, used) == (ssize_t)used);
	used = HEADER;
}

// ask returns the length of the answer, which is then in message.
static size_t ask(int has_status) {
	uint32_t header[4];
	send_message(htonl(used - HEADER));
	require(recv(server, header, HEADER, MSG_WAITALL) == HEADER);
	size_t n = ntohl(header[2]);
	require(n <= sizeof message && recv(server, message, n, MSG_WAITALL) == (ssize_t)n);
	require(!has_status || !memcmp(message, "\0\0\0\1\0\0\0\0", 8));
	return n;
}

static void fence(const char *world) {
	command(FENCE), field(), add_size(1), field(), add_string(world), add_number(0xfffffffe), field(), add_size(0), ask(1);
}

int main(void) {
	const char *world = getenv("PMIX_NAMESPACE");
	int rank = atoi(getenv("PMIX_RANK")), size = atoi(getenv("OMPI_COMM_WORLD_SIZE")), other = (rank + size / 2) % size;
	struct sockaddr_in to = {AF_INET, htons(atoi(strrchr(getenv("PMIX_SERVER_URI3"), ':') + 1)), {htonl(INADDR_LOOPBACK)}};
	server = socket(AF_INET, SOCK_STREAM, 0);
	require(!connect(server, (struct sockaddr *)&to, sizeof to));
	add_text("native"), add_number(0), add_byte(0), add_text(world), add_number(rank);
	add_text("5.0.8"), add_text("v3"), add_byte(1), add_text("hash"), send_message(used - HEADER);
	require(recv(server, message, 8, MSG_WAITALL) == 8);
	command(JOB_DATA), ask(0);

	char address[201];
	snprintf(address, sizeof address, "%0200d", rank);
	command(COMMIT), field(), add_byte(2), field(), add_byte(1), add_size(200), add(address, 200), ask(1);
	fence(world);
	command(GET), field(), add_string(world), field(), add_number(other), field(), add_size(0);
	size_t n = ask(1);
	snprintf(address, sizeof address, "%0200d", other);
	require(memmem(message, n, address, 200) != NULL);
	fence(world);
	command(FINALIZE), ask(1);
}
