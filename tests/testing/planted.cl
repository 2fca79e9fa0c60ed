// y = 2 x, with a bug that the `bug` argument selects, so that one build serves every planted solver.
enum { NONE, PAST_A_TILE, ONE_COLUMN, PRIME_ROWS, OVERRUN, IDLE, CLAMPED };

__kernel void twice(__global const float *x, __global float *y, int rows, int columns, int factor, int bug)
{
    const int id = get_global_id(0), column = id % columns;
    if (id >= rows * columns + (bug == OVERRUN) || bug == IDLE)
        return;
    if (bug == PAST_A_TILE && columns == 49 && column == 48)
        return;
    const bool wrong = (bug == ONE_COLUMN && columns == 1) || (bug == PRIME_ROWS && rows == 13);
    const float value = x[min(id, rows * columns - 1)];
    y[id] = factor * (bug == CLAMPED ? clamp(value, -2.0f, 2.0f) : value) + wrong;
}
