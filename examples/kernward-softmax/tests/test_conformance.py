from kernward.testing import conformance

test_conformance = conformance("RowSoftmax")
