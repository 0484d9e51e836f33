/* Rules for one function, written on its declaration or definition, before the return type:
 *
 *   CALLTAPE_VALUES int lookup(const char *key, int id);
 *
 * Each acts as a rule that names the function. In a build that is not traced, they are nothing. */
#ifndef CALLTAPE_ATTRIBUTES_H
#define CALLTAPE_ATTRIBUTES_H

#if !defined(CALLTAPE_TRACING)
#define CALLTAPE_RULE(rule)
#elif defined(__clang__)
#define CALLTAPE_RULE(rule) __attribute__((__annotate__("calltape " rule)))
#else
#define CALLTAPE_RULE(rule) __attribute__((__calltape__(rule)))
#endif

/* As --skip: the function is not traced. */
#define CALLTAPE_SKIP CALLTAPE_RULE("skip")
/* As --keep: it is not inlined, so that it is traced at either level. */
#define CALLTAPE_KEEP CALLTAPE_RULE("keep")
/* As --values: it is kept, and its arguments and result are recorded. */
#define CALLTAPE_VALUES CALLTAPE_RULE("values")

#endif
