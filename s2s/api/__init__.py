"""What users call: `grad` and its kin, the decorator and `check_grad`."""
