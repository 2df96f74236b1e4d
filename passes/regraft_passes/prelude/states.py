"""Where a model records its state."""

# In the metadata: a JSON object that maps each input to the output that is fed back to it.
METADATA_KEY = "regraft.states"
