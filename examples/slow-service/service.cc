// A session store with a rare slow request. docs/slow-calls.md finds the cause.
//
// Each worker thread serves one client over a socket pair. The clients are threads of the same process.
//
// usage: service [REQUESTS PER CLIENT]
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

constexpr int kClients = 3;

struct Session {
  Session* next;
  uint64_t user;
  uint64_t visits;
};

// A chained hash table.
class Store {
 public:
  explicit Store(size_t buckets) : buckets_(buckets) {}
  uint64_t visit(uint64_t user);
  void load_saved(uint64_t users);

 private:
  Session*& bucket_for(uint64_t user) { return buckets_[user * 0x9e3779b97f4a7c15 % buckets_.size()]; }
  Session* find(uint64_t user);
  Session* insert(uint64_t user);
  void grow(size_t buckets);

  std::mutex mutex_;
  std::vector<Session*> buckets_;
  size_t sessions_ = 0;
};

Session* Store::find(uint64_t user) {
  Session* session = bucket_for(user);
  while (session != nullptr && session->user != user) session = session->next;
  return session;
}

Session* Store::insert(uint64_t user) {
  if (++sessions_ > buckets_.size()) grow(2 * buckets_.size() + 1);
  Session*& bucket = bucket_for(user);
  return bucket = new Session{bucket, user, 0};
}

void Store::grow(size_t buckets) {
  std::vector<Session*> old(buckets);
  old.swap(buckets_);
  for (Session* session : old) {
    while (session != nullptr) {
      Session* next = session->next;
      session->next = bucket_for(session->user);
      bucket_for(session->user) = session;
      session = next;
    }
  }
}

uint64_t Store::visit(uint64_t user) {
  const std::lock_guard<std::mutex> lock(mutex_);
  Session* session = find(user);
  return ++(session != nullptr ? session : insert(user))->visits;
}

// Stands for the sessions that a real service would read from disk when it starts.
void Store::load_saved(uint64_t users) {
  for (; sessions_ < users; ++sessions_) {
    Session*& bucket = bucket_for(sessions_);
    bucket = new Session{bucket, sessions_, 1};
  }
}

uint64_t parse_user(const char* request) { return std::strtoull(request + sizeof "visit", nullptr, 10); }

bool reply(int socket, uint64_t visits) { return send(socket, &visits, sizeof visits, 0) > 0; }

bool handle(Store& store, int socket, const char* request) {
  return reply(socket, store.visit(parse_user(request)));
}

void serve(Store& store, int socket) {
  pthread_setname_np(pthread_self(), "worker");
  std::array<char, 64> request{};
  while (recv(socket, request.data(), request.size(), 0) > 0 && handle(store, socket, request.data())) {
  }
}

// One request in ten is from a new user.
void run_client(int socket, uint64_t client, uint64_t requests) {
  pthread_setname_np(pthread_self(), "client");
  for (uint64_t count = 0; count < requests; ++count) {
    const unsigned long user =
        count % 10 == 0 ? 5'000'000 + count * kClients + client : count * 7919 % 900'000;
    std::array<char, 64> request{};
    send(socket, request.data(), std::snprintf(request.data(), request.size(), "visit %lu", user) + 1, 0);
    uint64_t visits = 0;
    recv(socket, &visits, sizeof visits, 0);
  }
  close(socket);
}

int main(int argc, char** argv) {
  const uint64_t requests = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 20'000;
  static Store store(1'000'003);
  store.load_saved(999'000);

  std::vector<std::thread> threads;
  for (int client = 0; client < kClients; ++client) {
    std::array<int, 2> sockets{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) != 0) std::abort();
    threads.emplace_back(serve, std::ref(store), sockets[0]);
    threads.emplace_back(run_client, sockets[1], client, requests);
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("served %lu requests\n", static_cast<unsigned long>(requests * kClients));
}
