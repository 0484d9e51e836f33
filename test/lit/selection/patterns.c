// --only and --skip choose by name or by file, and hold whatever the link is told.
//
// DEFINE: %{run} = %compiler %opt %s %S/Inputs/other_unit.c -o %t && %trace %t
// DEFINE: %{calls} = FileCheck %s --implicit-check-not=calls --check-prefixes
// RUN: %calltape cc %{run} | %{calls}=OTHER,MAIN,INPUT,OUTPUT
// RUN: %calltape cc --only 'net_*' %{run} | %{calls}=INPUT,OUTPUT
// RUN: %calltape cc --only 'net_*' --only main --skip net_output %{run} | %{calls}=MAIN,INPUT
// RUN: %calltape cc --only 'file:Inputs/*.c' %{run} | %{calls}=OTHER
// RUN: %calltape cc --skip file:other_unit.c --keep in_other_unit %{run} | %{calls}=MAIN,INPUT,OUTPUT
//
// RUN: %calltape cc --skip net_input %compiler %opt -c %s -o %t.main.o
// RUN: %plain_cc -c %S/Inputs/other_unit.c -o %t.other.o
// RUN: %calltape cc --skip net_output %compiler %opt %t.main.o %t.other.o -o %t
// RUN: %trace %t | %{calls}=MAIN,OUTPUT

int in_other_unit(int value);

static int net_output(int value) { return in_other_unit(value); }
static int net_input(int value) { return net_output(value) - 1; }

int main(void) { return net_input(1) + net_input(-1); }

// OTHER:  calls in_other_unit 2
// MAIN:   calls main 1
// INPUT:  calls net_input 2
// OUTPUT: calls net_output 2
