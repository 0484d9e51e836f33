// Loops that vectorise, with few calls: a product of matrices, a stencil and a sieve. Usage: PROGRAM ROUNDS
#include <stdio.h>
#include <stdlib.h>

#define SIDE 256
#define NUMBERS 1000000

typedef float Matrix[SIDE][SIDE];
static Matrix left, right, product;
static unsigned char composite[NUMBERS];

static void fill(Matrix matrix, int seed) {
  for (int row = 0; row < SIDE; ++row) {
    for (int column = 0; column < SIDE; ++column) matrix[row][column] = (float)((row * seed + column) & 15);
  }
}

static void multiply(void) {
  fill(product, 0);
  for (int row = 0; row < SIDE; ++row) {
    for (int inner = 0; inner < SIDE; ++inner) {
      for (int column = 0; column < SIDE; ++column)
        product[row][column] += left[row][inner] * right[inner][column];
    }
  }
}

static void diffuse(Matrix to, Matrix from) {
  for (int row = 1; row < SIDE - 1; ++row) {
    for (int column = 1; column < SIDE - 1; ++column) {
      to[row][column] =
          (from[row - 1][column] + from[row + 1][column] + from[row][column - 1] + from[row][column + 1]) / 4;
    }
  }
}

static int count_primes(void) {
  for (int factor = 2; factor * factor < NUMBERS; ++factor) {
    if (composite[factor]) continue;
    for (int multiple = factor * factor; multiple < NUMBERS; multiple += factor) composite[multiple] = 1;
  }
  int primes = 0;
  for (int number = 2; number < NUMBERS; ++number) primes += !composite[number];
  return primes;
}

int main(int argc, char** argv) {
  for (int round = argc == 2 ? atoi(argv[1]) : 0; round > 0; --round) {
    fill(left, round);
    fill(right, 3);
    for (int repeat = 0; repeat < 4; ++repeat) multiply();
    for (int step = 0; step < 150; ++step) {
      diffuse(left, product);
      diffuse(product, left);
    }
    int primes = 0;
    for (int repeat = 0; repeat < 4; ++repeat) primes += count_primes();
    printf("%.1f %d\n", product[SIDE / 2][SIDE / 2], primes);
  }
  return 0;
}
