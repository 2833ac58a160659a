"""Each command's arguments and help. The work is done by the modules one level up."""
