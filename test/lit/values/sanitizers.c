// Reading values draws no report: not for padding, unwritten fields or a string that has no end.
// REQUIRES: optimized
// UNSUPPORTED: lto
// RUN: %calltape cc --values 'take*' %plain_cc -fsanitize=address,undefined -fno-sanitize-recover=all %s -o %t
// RUN: %record %t && %calltape replay %t.tape | FileCheck %s
// RUN: %if clang %{ %calltape cc --values 'take*' %plain_cc -fsanitize=memory %s -o %t %}
// RUN: %if clang %{ %record %t && %calltape replay %t.tape | FileCheck %s %}
struct Padded {
  char tag;
  int number;
  long unwritten;
};

// CHECK: take(padded={tag='a', number=5, unwritten={{.*}}}, text="ab{{.*}}) = {tag='a', number=103,
struct Padded take(struct Padded padded, const char* text) {
  padded.number += text[1];
  return padded;
}

int main(void) {
  const char text[2] = {'a', 'b'};
  struct Padded padded;
  padded.tag = 'a';
  padded.number = 5;
  return take(padded, text).number != 103;
}
