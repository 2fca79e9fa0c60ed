"""`cmake_parse_arguments`, with which most functions round `add_test` read their keywords."""

from collections.abc import Sequence

from kernward.importing.cmake_variables import Variables, split_list


def parsed_arguments(texts: Sequence[str], variables: Variables) -> dict[str, str]:
    """The variables that the command sets."""
    match texts:
        case ["PARSE_ARGV", first, prefix, options, singles, lists] if first.isdecimal():
            count = variables.values.get("ARGC", "")
            numbers = range(int(first[:9]), int(count[:4]) if count.isdecimal() else 0)
            values = [variables.values.get(f"ARGV{number}", "").replace(";", "\\;") for number in numbers]
        case [prefix, options, singles, lists, *rest]:
            values = [item for text in rest for item in split_list(text)]
        case _:
            return {}
    switches, ones = dict.fromkeys(split_list(options), "FALSE"), split_list(singles)
    taken: dict[str, list[str]] = {keyword: [] for keyword in (*ones, *split_list(lists))}
    unparsed: list[str] = []
    keyword = ""
    for value in values:
        if value in switches:
            switches[value], keyword = "TRUE", ""
        elif value in taken:
            keyword = value
        elif keyword in ones:
            taken[keyword], keyword = [value.replace("\\;", ";")], ""
        else:
            taken.get(keyword, unparsed).append(value)
    joined = {name: ";".join(items) for name, items in (*taken.items(), ("UNPARSED_ARGUMENTS", unparsed))}
    return {f"{prefix}_{name}": value for name, value in (switches | joined).items()}
