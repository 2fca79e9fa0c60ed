"""Internal: spreading cases over devices and hosts, and accounting for each of them."""
