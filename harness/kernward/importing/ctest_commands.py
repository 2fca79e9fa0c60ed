"""The `command` of a test that needs a working folder, or that must fail. No key of an entry says either."""

from kernward.importing.found import Invocation, line_of

# `expect` takes any [command-failed]. To ctest, a program that cannot start or is killed has not failed in
# the way that WILL_FAIL wants, so the shell's statuses for those become a [crash].
_MUST_HAVE_RUN = '(exec "{program}"); s=$?; [ $s -lt 126 -o $s -gt 192 ] || kill $$; exit $s'


def command_of(run: Invocation) -> str | list[str]:
    folder, will_fail = run.properties.folder, run.properties.will_fail
    if not folder and not will_fail:
        return line_of([run.program])
    # A relative program starts at the entry's folder, which the shell has just left.
    program = "$OLDPWD/$@" if folder and "/" in run.program and not run.program.startswith("/") else "$@"
    if will_fail:
        script = 'cd "$0" || kill $$; ' * bool(folder) + _MUST_HAVE_RUN.format(program=program)
    else:
        script = f'cd "$0" && exec "{program}"'
    return ["sh", "-c", script, folder or "sh", run.program]


def command_notes(run: Invocation) -> list[str]:
    notes = ["sh starts it in its CTest working folder"] * bool(run.properties.folder)
    return notes + ["sh turns a missing or killed program into a [crash]"] * run.properties.will_fail
