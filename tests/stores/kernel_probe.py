"""What test_kernels.py runs in a child."""

import numpy as np

from kernward.formats.sources import current_source


def use_kernel(session, file, launch, save):
    context, programs = session.context, session.programs
    program, y = programs.from_source(file, ()), np.zeros(1, "i4")
    if launch:
        buffer = context.allocate(4)
        context.launch(program.function("k"), [buffer], (1,), (1,))
        context.read(buffer, y)
        context.synchronize()
    if save:
        programs.save_binary(current_source(file, ()))
    return program.signatures, int(y[0]), programs.tally.compiles
