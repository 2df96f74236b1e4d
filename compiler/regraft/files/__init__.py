"""What all formats share about files: lazy weights, safe writing, and naming a wrong file."""
