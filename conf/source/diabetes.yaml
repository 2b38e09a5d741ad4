# Ten baseline measurements against disease progression a year later, in 442 diabetes patients.
kind: diabetes
test_fraction: 0.25
