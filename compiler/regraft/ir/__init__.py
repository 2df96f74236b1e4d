"""The graph: typed values, nodes, logged edits and invariants. It knows no file format."""
