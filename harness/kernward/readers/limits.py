"""How much the readers take on. docs/inspect.md states these figures."""

MIB = 1 << 20

BINARY_BYTES = 1024 * MIB
TEXT_BYTES = 128 * MIB
METADATA_BYTES = 32 * MIB
METADATA_VALUES = 1_000_000
"""In one YAML block, with each alias counted as all that it stands for."""
NESTING = 64
INCLUDED_FILES = 1000
BUNDLE_MEMBERS = 100_000
TOOL_SECONDS = 60
