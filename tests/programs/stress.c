/* SPDX-License-Identifier: MIT */
/*
 * Random operations between threads and processes, some of which are killed, with every byte
 * checked.
 *
 * Each process has a thread that serves connections, all through one CQ, and threads that connect
 * to any process and work on a slice of its memory, of which they keep a copy. A request may fail
 * only if its peer is being killed. STRESS_SEED and STRESS_SECONDS change the run.
 */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

enum { PROCESSES = 3, THREADS = 2, CLIENTS = PROCESSES * THREADS, SLICE = 16384, RECEIVES = 4 };

/* A client's connection to a process. A new ticket asks for a new one. */
struct seat {
	_Atomic uint32_t ticket, client_qp, served, server_qp, rkey, received;
	uint8_t *_Atomic slice;
};

static struct {
	_Atomic uint32_t life[PROCESSES]; /* odd while that process is being replaced */
	struct seat seats[PROCESSES][CLIENTS];
	_Atomic uint32_t tickets, operations, lost_peers;
} * board;

static uint64_t seed;

static uint32_t below(uint64_t *state, uint32_t limit)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(*state >> 33) % limit;
}

static uint8_t pattern(uint32_t key, size_t index)
{
	return (uint8_t)((key + index) * 2654435761U >> 13);
}

static struct ibv_qp *qp_on(struct ibv_cq *cq)
{
	struct ibv_qp_init_attr_ex attributes = rig_qp_attributes(IBV_QPT_RC);

	attributes.send_cq = attributes.recv_cq = cq;
	return MADE(ibv_create_qp_ex(rig.context, &attributes));
}

/* For each client: its slice, and then its receive buffers. */
enum { AREA = (1 + RECEIVES) * SLICE };

static void take_message(struct seat *seats, struct ibv_qp **qps, const struct ibv_mr *mr,
			 const struct ibv_wc *completion)
{
	size_t offset = completion->wr_id - (uintptr_t)mr->addr, client = offset / AREA;
	const uint8_t *message = (uint8_t *)mr->addr + offset;

	EQUAL(completion->status, IBV_WC_SUCCESS);
	EQUAL(completion->imm_data >> 16, seats[client].received);
	EQUAL(completion->imm_data & 0xffff, completion->byte_len);
	for (size_t i = 0; i < completion->byte_len; i++)
		EQUAL(message[i], pattern(completion->imm_data, i));
	rig_receive(qps[client], (struct ibv_sge){ completion->wr_id, SLICE, mr->lkey });
	seats[client].received++;
}

static void serve(struct seat *seats)
{
	struct ibv_mr *mr = MADE(ibv_reg_mr(rig.pd, rig_map((size_t)CLIENTS * AREA),
					    (size_t)CLIENTS * AREA, ALL_ACCESS));
	struct ibv_qp *qps[CLIENTS] = { 0 };
	struct ibv_wc completion;

	for (size_t client = 0;; client = (client + 1) % CLIENTS) {
		struct seat *seat = &seats[client];
		uint32_t ticket = seat->ticket;

		while (ibv_poll_cq(rig.cq, 1, &completion))
			take_message(seats, qps, mr, &completion);
		if (!client)
			sched_yield();
		if (ticket == seat->served)
			continue;
		CHECK(!qps[client] || !ibv_destroy_qp(qps[client]));
		qps[client] = qp_on(rig.cq);
		rig_connect(qps[client], seat->client_qp);
		seat->slice = memset((uint8_t *)mr->addr + client * AREA, 0, SLICE);
		for (size_t i = 1; i <= RECEIVES; i++)
			rig_receive(qps[client],
				    (struct ibv_sge){ (uintptr_t)seat->slice + i * SLICE, SLICE,
						      mr->lkey });
		seat->server_qp = qps[client]->qp_num;
		seat->rkey = mr->rkey;
		seat->received = 0;
		seat->served = ticket;
	}
}

struct client {
	size_t number;
	uint64_t random;
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	uint8_t *slice;
	uint32_t rkey, sent;
	uint8_t copy[SLICE];
};

static enum ibv_wc_status operate(struct client *client)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
						      IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
						      IBV_WR_ATOMIC_CMP_AND_SWP };
	enum ibv_wr_opcode opcode = opcodes[below(&client->random, 5)];
	bool atomic = opcode >= IBV_WR_ATOMIC_CMP_AND_SWP;
	uint32_t length =
		atomic ? 8 : 2 + below(&client->random, below(&client->random, 2) ? 62 : SLICE - 2);
	uint32_t offset = below(&client->random, SLICE - length + 1) & (atomic ? ~7U : ~0U);
	uint32_t cut = atomic ? 0 : below(&client->random, length);
	struct ibv_send_wr request = rig_request(opcode, client->slice + offset, client->rkey);
	uint8_t *local = client->mr->addr, *copy = client->copy + offset;
	struct ibv_sge list[] = { { (uintptr_t)local, length - cut, client->mr->lkey },
				  { (uintptr_t)local + length - cut, cut, client->mr->lkey } };
	enum ibv_wc_status status;
	uint64_t word = 0;

	request.imm_data = client->sent << 16 | length;
	request.sg_list = list;
	request.num_sge = cut ? 2 : 1;
	if (opcode < IBV_WR_RDMA_READ && length <= 64 && cut % 2)
		request.send_flags |= IBV_SEND_INLINE;
	for (size_t i = 0; i < length; i++)
		local[i] = pattern(request.imm_data, i);
	if (atomic) {
		memcpy(&word, copy, sizeof(word));
		request.wr.atomic.compare_add = word + below(&client->random, 2);
		request.wr.atomic.swap = client->random;
	}
	rig_post(client->qp, request, list[0]);
	status = rig_wait(client->qp->send_cq).status;
	client->sent += opcode == IBV_WR_SEND_WITH_IMM;
	if (opcode == IBV_WR_RDMA_WRITE)
		memcpy(copy, local, length);
	CHECK(status || opcode == IBV_WR_SEND_WITH_IMM || !memcmp(copy, local, length));
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		memcpy(copy, &(uint64_t){ word + request.wr.atomic.compare_add }, sizeof(word));
	else if (atomic && word == request.wr.atomic.compare_add)
		memcpy(copy, &request.wr.atomic.swap, sizeof(word));
	return status;
}

/* False if the process goes first. One that neither answers nor goes is a failure. */
static bool wait_for(const _Atomic uint32_t *value, uint32_t wanted, size_t process, uint32_t life)
{
	double deadline = rig_seconds() + 20;

	while (*value != wanted && board->life[process] == life) {
		CHECK(rig_seconds() < deadline);
		usleep(100);
	}
	return board->life[process] == life;
}

static void visit(struct client *client, size_t process)
{
	struct seat *seat = &board->seats[process][client->number];
	uint32_t life = board->life[process], ticket = ++board->tickets;
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	uint32_t server_qp;

	seat->client_qp = client->qp->qp_num;
	seat->ticket = ticket;
	if (life % 2 || !wait_for(&seat->served, ticket, process, life))
		return;
	server_qp = seat->server_qp;
	client->slice = seat->slice;
	client->rkey = seat->rkey;
	client->sent = 0;
	memset(client->copy, 0, SLICE);
	rig_connect(client->qp, server_qp);
	for (uint32_t left = below(&client->random, 500); left && !status;
	     left--, board->operations++)
		status = operate(client);
	if (status) {
		EQUAL(status, IBV_WC_RETRY_EXC_ERR);
		CHECK(board->life[process] != life);
		board->lost_peers++;
	}
	wait_for(&seat->received, client->sent, process, life);
}

static void *run_client(void *argument)
{
	struct client *client = argument;
	struct ibv_cq *cq = MADE(ibv_create_cq(rig.context, 4, NULL, NULL, 0));

	for (;;) {
		client->mr = MADE(
			ibv_reg_mr(rig.pd, MADE(malloc(SLICE)), SLICE, IBV_ACCESS_LOCAL_WRITE));
		client->qp = qp_on(cq);
		visit(client, below(&client->random, PROCESSES));
		argument = client->mr->addr;
		CHECK(!ibv_destroy_qp(client->qp) && !ibv_dereg_mr(client->mr));
		free(argument);
	}
	return NULL;
}

static pid_t start(size_t process)
{
	static struct client clients[THREADS];
	pid_t child = rig_fork();
	pthread_t thread;

	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	rig_open();
	rig.path.timeout = 12;
	/* Peers reach the ring of a resized CQ by a system call, and the others by a store. */
	if (process % 2)
		EQUAL(ibv_resize_cq(rig.cq, 511), 0);
	for (size_t i = 0; i < THREADS; i++) {
		clients[i].number = process * THREADS + i;
		clients[i].random = seed + 1000UL * board->life[process] + clients[i].number;
		EQUAL(pthread_create(&thread, NULL, run_client, &clients[i]), 0);
	}
	serve(board->seats[process]);
	return 0;
}

static void stop(size_t process, pid_t child)
{
	int status;

	board->life[process]++;
	kill(child, SIGKILL);
	CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
	      WTERMSIG(status) == SIGKILL);
}

static void stress(void)
{
	double end = rig_seconds() + strtod(getenv("STRESS_SECONDS") ?: "3", NULL);
	uint64_t random = seed = strtoull(getenv("STRESS_SEED") ?: "1", NULL, 0);
	pid_t children[PROCESSES];
	unsigned int kills = 0;

	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	for (size_t i = 0; i < PROCESSES; i++)
		children[i] = start(i);
	/* The first lives throughout, so that what a death leaves behind in it shows. */
	for (; rig_seconds() < end || board->operations < 5000 || !board->lost_peers; kills++) {
		size_t victim = 1 + below(&random, PROCESSES - 1);
		uint32_t before = board->operations;

		CHECK(rig_seconds() < end + 60);
		for (double until = rig_seconds() + 1;
		     board->operations < before + 300 && rig_seconds() < until;)
			usleep(below(&random, 20000));
		stop(victim, children[victim]);
		children[victim] = start(victim);
		board->life[victim]++;
	}
	for (size_t i = 0; i < PROCESSES; i++)
		board->life[i] += 2;
	for (size_t i = 0; i < PROCESSES; i++)
		stop(i, children[i]);
	printf("%u operations, %u kills, %u requests lost their peer\n", board->operations, kills,
	       board->lost_peers);
}

CASE(on_infiniband, "")
{
	stress();
}

CASE(on_roce_with_pci_atomics, "--profile connectx7-roce --set atomic.fetch_add_pci_atomic=2 --set "
			       "atomic.compare_swap_pci_atomic=2")
{
	stress();
}

/* For anyone but root, that denies process_vm_writev. */
CASE(through_the_helpers, "")
{
	prctl(PR_SET_DUMPABLE, 0);
	stress();
}
