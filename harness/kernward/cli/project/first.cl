__kernel void scale(__global float* y, float a) { y[get_global_id(0)] *= a; }
