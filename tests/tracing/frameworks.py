"""PyTorch and Triton on a GPU, for the tests and the benchmark of guarding: `python frameworks.py NAME`.

The last line is the median milliseconds of a round, and a digest of the results.
"""

import hashlib
import statistics
import sys
import time

import torch
import triton
import triton.language as tl


@triton.jit
def double(y, x, n, BLOCK: tl.constexpr, MASKED: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, mask=at < n) if MASKED else tl.load(x + at)
    tl.store(y + at, 2 * values, mask=at < n)


@triton.jit
def product(c, a, b, N: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    steps = tl.arange(0, DEPTH)
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, N, DEPTH):
        total = tl.dot(
            tl.load(a + rows * N + k + steps[None, :]), tl.load(b + (k + steps[:, None]) * N + columns), total
        )
    tl.store(c + rows * N + columns, total.to(tl.float16))


def doubling(masked):
    x = torch.rand(1100, device="cuda")
    y = torch.empty_like(x)
    return lambda: double[(2,)](y, x, len(x), 1024, masked), lambda: [y]


def matrix_product(n=4096):
    a, b, c = (torch.randn(n, n, device="cuda", dtype=torch.float16) for _ in range(3))
    return lambda: product[(n // 128, n // 128)](c, a, b, n, 128, 64, num_warps=8), lambda: [c]


def training_step():
    from torchvision.models import resnet18

    torch.backends.cudnn.deterministic = True
    model = resnet18().cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images, labels = torch.randn(64, 3, 224, 224).cuda(), torch.randint(1000, (64,)).cuda()

    def step():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step, lambda: list(model.parameters())


if __name__ == "__main__":
    torch.manual_seed(0)
    work, results = {
        "masked": lambda: doubling(True),
        "unmasked": lambda: doubling(False),
        "product": matrix_product,
        "resnet": training_step,
    }[sys.argv[1]]()
    times = []
    for _ in range(7):
        started = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    digest = hashlib.sha256(b"".join(one.detach().cpu().numpy().tobytes() for one in results()))
    print(f"{1000 * statistics.median(times[2:]):.3f} {digest.hexdigest()[:16]}")
