// NVRTC has no standard library. This stands for the C headers that device code includes out of habit.
// The functions of math.h, printf and assert are built into the compiler.
#ifndef KERNWARD_STANDARD_H
#define KERNWARD_STANDARD_H

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef long intptr_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long uint64_t;
typedef unsigned long uintptr_t;

namespace std {
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::intptr_t; using ::ptrdiff_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::uintptr_t; using ::size_t;
using ::abs; using ::ceil; using ::cos; using ::erf; using ::exp; using ::fabs; using ::floor; using ::fma;
using ::fmax; using ::fmin; using ::isfinite; using ::isinf; using ::isnan; using ::log; using ::pow;
using ::round; using ::sin; using ::sqrt; using ::tanh;
}

#define CHAR_BIT 8
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX 9223372036854775807l
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ul
#define FLT_EPSILON 1.192092896e-7f
#define FLT_MIN 1.175494351e-38f
#define FLT_MAX 3.402823466e+38f
#define DBL_EPSILON 2.2204460492503131e-16
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e+308
#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FC00000)
#define M_PI 3.14159265358979323846
#define M_SQRT1_2 0.70710678118654752440

#endif
