"""What the families of passes share. They import this package and never each other. It defines no rule."""
