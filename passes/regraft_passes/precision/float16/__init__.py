"""convert-to-float16. In the order of its work:

- `switches` finds the nodes that can compute in float16.
- `hazards` finds those that should not, from the graph and from the `ranges` that the samples show.
- `scope` puts both together, and so has the nodes that are left for the budget to decide.
- `stretches` measures which of them cause the error, and `conversion` searches for how many must stay wide.
- `borders` moves the Casts of a choice to the fewest places, and `writing` edits the model.
"""
