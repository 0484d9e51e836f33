// A traced extension module in an untraced interpreter, called from several threads.
//
// REQUIRES: once, python-headers
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %cc -shared -fPIC -I%python_headers %s -o traced.so
// DEFINE: %{run} = %python -c 'import threading, traced; traced.run(); threading.Thread(target=traced.run).start()'
// RUN: %record %{run} && %edges %t.tape | %exactly %s
// RUN: %alone %{run} && %edges %t.tape | %exactly %s
//
// CHECK: (none) -> PyInit_traced 1
// CHECK: (none) -> run 2
// CHECK: run -> work 2

#include <Python.h>

static void work(void) {}

static PyObject* run(PyObject* self, PyObject* unused) {
  work();
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"run", run, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "traced", NULL, -1, methods};

// NOLINTNEXTLINE(readability-identifier-naming): Python looks for this name.
PyMODINIT_FUNC PyInit_traced(void) { return PyModule_Create(&definition); }
