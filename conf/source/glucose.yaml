# Blood glucose against disease progression a year later, in 442 diabetes patients.
kind: glucose
test_fraction: 0.25
