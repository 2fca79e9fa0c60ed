"""Runs a PTX kernel without a GPU, one thread at a time. It knows only the instructions that ours use."""

import operator
import re
import struct

_ARITHMETIC = {
    "mov.u32": lambda a: a,
    "mov.f32": lambda a: a,
    "ld.param.u32": lambda a: a,
    "ld.param.u64": lambda a: a,
    "add.u32": operator.add,
    "add.u64": operator.add,
    "sub.u32": operator.sub,
    "div.u32": operator.floordiv,
    "rem.u32": operator.mod,
    "min.u32": min,
    "mul.lo.u32": operator.mul,
    "mul.wide.u32": operator.mul,
    "mad.lo.u32": lambda a, b, c: a * b + c,
    "mad.wide.u32": lambda a, b, c: a * b + c,
    "fma.rn.f32": lambda a, b, c: a * b + c,
    "setp.lt.u32": operator.lt,
    "setp.ge.u32": operator.ge,
    "setp.ne.u32": operator.ne,
}


class Interpreter:
    """`parameters` are the kernel's names for its arguments, in order."""

    def __init__(self, text):
        head, body = re.fullmatch(r"(?s)(.*?)\{(.*)\}\s*", re.sub(r"//.*", "", text)).groups()
        self.parameters = re.findall(r"\.param .* (\w+)", head)
        statements = (one.replace(",", " ").split() for one in re.split(r";|(?<=:)", body))
        self._program = [words for words in statements if words and words[0] != ".reg"]

    def run_thread(self, values, memory):
        """`values` holds parameters and special registers, and `memory` a float for each valid address."""
        values, position = dict(values), 0

        def read(operand):
            if operand.startswith("0f"):
                return struct.unpack(">f", bytes.fromhex(operand[2:]))[0]
            return int(operand) if operand.isdigit() else values[operand.strip("[]")]

        while (words := self._program[position]) != ["ret"]:
            position += 1
            if words[0].endswith(":") or (words[0].startswith("@") and not read(words[0][1:])):
                continue
            name, first, *rest = words[words[0].startswith("@") :]
            if name == "bra":
                position = self._program.index([f"{first}:"])
            elif name == "ld.global.nc.f32":
                values[first] = memory[read(*rest)]
            elif name == "st.global.f32":
                assert read(first) in memory, "a store outside every buffer"
                memory[read(first)] = read(*rest)
            else:
                value = _ARITHMETIC[name](*map(read, rest))
                values[first] = value % 2**32 if name.endswith("u32") and ".wide" not in name else value
