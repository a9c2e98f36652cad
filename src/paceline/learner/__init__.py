"""The options that work with any algorithm, and the learner that puts them round one."""
