// 16 bytes here. In OpenCL C it would take 32.
struct Light { int steps; float3 direction; };

__device__ inline float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
