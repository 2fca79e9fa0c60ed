# Its entries need its own plugin, and some of them fail on purpose.
collect_ignore = ["project"]
