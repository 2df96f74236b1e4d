from hypothesis import settings

# One search for each rule, and the same one in every run. Without this file there are two, with new seeds.
settings.register_profile("repeatable", max_examples=50, derandomize=True, database=None)
settings.load_profile("repeatable")
