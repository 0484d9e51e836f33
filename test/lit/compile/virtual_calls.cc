// A virtual call is named after its method, also where the optimiser knows the object's type.
//
// RUN: %cxx %s -o %t && %trace %t | FileCheck %s

struct Shape {
  virtual int area() const = 0;
};

struct Named {
  virtual int name_length() const = 0;
};

struct Square : Shape, Named {
  int area() const override;
  int name_length() const override;
  int side = 0;
};

int Square::area() const { return side * side; }
int Square::name_length() const { return side; }

// CHECK-DAG: edge measure{{.*}} -> Square::area{{.*}} 1 via Shape::area at {{.*}}virtual_calls.cc:[[@LINE+1]]
static int measure(const Shape& shape) { return shape.area(); }

// The call goes through a thunk, which is no function of the source.
// CHECK-DAG: calls Square::name_length{{.*}} 1 {{.*}}virtual_calls.cc
static int through_second_base(const Named& named) { return named.name_length(); }

int main() {
  const Square square;
  return measure(square) + through_second_base(square);
}
