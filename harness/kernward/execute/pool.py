"""The warm children of one worker."""

from collections import OrderedDict
from collections.abc import Mapping

from kernward.execute.sanitizer import sanitizer_env
from kernward.execute.supervisor import Child
from kernward.model.devices import SIMULATOR, Device
from kernward.stores.kernels import OWN_VARIABLES

KEPT_FOR_EACH_DEVICE = 3


class Pool:
    """`_children` holds, for each device, a child for each environment, the least recently used first."""

    def __init__(self, env: Mapping[str, str] = {}) -> None:
        self._env = env
        self._children: dict[Device | None, OrderedDict[frozenset[tuple[str, str]], Child]] = {}

    def child(self, device: Device | None, env: Mapping[str, str] = {}) -> Child:
        children, key = self._children.setdefault(device, OrderedDict()), frozenset(env.items())
        if key in children and not children[key].alive:
            children.pop(key).close()
        if key not in children:
            if len(children) >= KEPT_FOR_EACH_DEVICE:
                children.popitem(last=False)[1].close()
            own = sanitizer_env() if device and device.type == SIMULATOR else {}
            children[key] = Child(device, {**self._env, **own, **env, OWN_VARIABLES: "=".join(env)})
        children.move_to_end(key)
        return children[key]

    def close(self) -> None:
        for children in self._children.values():
            while children:
                children.popitem()[1].close()
