from riskset_validation import as_tests

test_checks = as_tests("weibull")
