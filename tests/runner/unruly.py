"""A plugin whose solver misbehaves as its entry's env tells it to."""

import os
import time
from dataclasses import replace

from kernward import Requires, hookimpl
from kernward_solvers.conv.solvers.direct import Direct


class Unruly(Direct):
    name = "Unruly"

    def plan(self, request):
        seen = {name: os.environ.get(name) for name in ("COLOUR", "MIOPEN_FIND_MODE")}
        print(os.getpid(), *seen.values(), request.settings.find_mode)
        match os.environ.get("DEED"):
            case "abort":
                os.abort()
            case "exit":
                os._exit(3)
            case "sleep":
                time.sleep(600)
            case "raise":
                raise ValueError("no tile fits")
            case "flood":
                print("x" * 5_000_000, "the end")
            case "nothing":
                return None
        return super().plan(request)


class OtherVendor(Direct):
    """Its source builds only with its own vendor's compiler."""

    name = "OtherVendor"
    requires = Requires(vendor="amd")

    def plan(self, request):
        (launch,) = (plan := super().plan(request)).steps
        kernel = replace(launch.kernel, options=[*launch.kernel.flags, "-Dget_global_id=__amd_only["])
        args = launch.args[:-1] if os.environ.get("DEED") == "forget" else launch.args
        return replace(plan, steps=[replace(launch, kernel=kernel, args=args)])


@hookimpl
def kernward_solvers():
    return [Unruly(), OtherVendor()]
